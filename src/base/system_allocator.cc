#include <sys/mman.h>

#include <cstdint>
#include <memory>

#include "base/arithmetic.h"
#include "base/check.h"
#include "ridgeline/allocator.h"

namespace ridgeline {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

// One call to malloc serves the block and its reference count. An aligned malloc would look for
// more room than it keeps, and so never reuse the hole that a freed block of its own size left.
std::shared_ptr<std::byte> AllocateSmall(size_t bytes) {
  size_t space = bytes + Allocator::kAlignment;
  const auto block = std::make_shared_for_overwrite<std::byte[]>(space);
  void* start = block.get();
  return {block, static_cast<std::byte*>(std::align(Allocator::kAlignment, bytes, start, space))};
}

class SystemMemory final : public Allocator {
 public:
  std::shared_ptr<std::byte> Allocate(size_t bytes) override {
    if (bytes < kHugePage) return AllocateSmall(bytes);
    // The surplus lets the block start on a huge page. It is never touched, so it costs nothing.
    const size_t length = bytes + kHugePage;
    void* mapping =
        mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
      throw OutOfMemoryError(fmt::format("out of memory: cannot allocate {} bytes", bytes));
    const auto address = reinterpret_cast<intptr_t>(mapping);
    std::byte* block = static_cast<std::byte*>(mapping) + (RoundUp(address, kHugePage) - address);
    madvise(block, bytes, MADV_HUGEPAGE);
    return {block, [mapping, length](std::byte*) { munmap(mapping, length); }};
  }
};

}  // namespace

const std::shared_ptr<Allocator>& SystemAllocator() {
  static const auto* const kAllocator = new std::shared_ptr<Allocator>(new SystemMemory);
  return *kAllocator;
}

}  // namespace ridgeline
