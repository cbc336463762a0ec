#include "base/caching_allocator.h"

#include <algorithm>
#include <bit>
#include <list>
#include <mutex>
#include <utility>

#include "base/fork_safe_mutex.h"

namespace ridgeline {
namespace {

// malloc recycles blocks below this size well.
constexpr size_t kSmallestCached = size_t{64} << 10;
constexpr size_t kMaxCachedBlocks = 256;

}  // namespace

size_t SizeClass(size_t bytes) {
  const size_t step = std::max(std::bit_floor(bytes) / 4, Allocator::kAlignment);
  return (bytes + step - 1) / step * step;
}

// Blocks travel as list nodes, so that giving one back cannot fail for lack of memory.
class CachingAllocator::Shelf {
 public:
  struct Block {
    size_t bytes;
    std::shared_ptr<std::byte> memory;
  };
  using Blocks = std::list<Block>;

  explicit Shelf(size_t capacity) : capacity_(capacity) {}

  // The most recently used block of this size, or an empty list.
  Blocks Take(size_t bytes) {
    Blocks taken;
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(blocks_, bytes, &Block::bytes);
    if (found != blocks_.end()) {
      taken.splice(taken.end(), blocks_, found);
      bytes_ -= bytes;
    }
    return taken;
  }

  void Put(Blocks block) {
    if (block.front().bytes > capacity_) return;
    Blocks evicted;  // Freed after the lock is released.
    const std::lock_guard lock(mutex_);
    bytes_ += block.front().bytes;
    blocks_.splice(blocks_.begin(), block);
    while (bytes_ > capacity_ || blocks_.size() > kMaxCachedBlocks) {
      bytes_ -= blocks_.back().bytes;
      evicted.splice(evicted.end(), blocks_, std::prev(blocks_.end()));
    }
  }

 private:
  size_t capacity_;
  ForkSafeMutex mutex_;
  Blocks blocks_;  // Newest first.
  size_t bytes_ = 0;
};

CachingAllocator::CachingAllocator(size_t capacity) : shelf_(std::make_shared<Shelf>(capacity)) {}

std::shared_ptr<std::byte> CachingAllocator::Allocate(size_t bytes) {
  if (bytes < kSmallestCached) return SystemAllocator()->Allocate(bytes);
  const size_t size = SizeClass(bytes);
  Shelf::Blocks block = shelf_->Take(size);
  if (block.empty()) block.push_back({size, SystemAllocator()->Allocate(size)});
  std::byte* memory = block.front().memory.get();
  return {memory, [home = std::weak_ptr(shelf_), block = std::move(block)](std::byte*) mutable {
            if (const auto shelf = home.lock()) shelf->Put(std::move(block));
          }};
}

}  // namespace ridgeline
