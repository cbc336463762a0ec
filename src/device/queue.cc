#include "device/queue.h"

#include <algorithm>
#include <chrono>

#include "base/caching_allocator.h"
#include "base/check.h"

namespace ridgeline {
namespace {

// Beyond what was ever in use at once, so that memory levels off when shapes keep changing.
constexpr int64_t kSpareCachedBytes = int64_t{64} << 20;
constexpr size_t kMaxCachedBlocks = 1024;

constexpr int kOffsetBits = 40;

std::byte* AddressOfSlot(size_t slot) {
  return reinterpret_cast<std::byte*>((slot + 1) << kOffsetBits);  // NOLINT: never dereferenced.
}

size_t SlotOf(const std::byte* address) {
  return (reinterpret_cast<uintptr_t>(address) >> kOffsetBits) - 1;
}

}  // namespace

DeviceQueue::Blocks DeviceQueue::Take(size_t bytes) {
  Blocks block;
  std::unique_lock lock(mutex_);
  if (const auto found = std::ranges::find(cached_, bytes, &Block::bytes); found != cached_.end()) {
    block.splice(block.end(), cached_, found);
    statistics_.cached_bytes -= static_cast<int64_t>(bytes);
    ++statistics_.reuses;
  } else {
    lock.unlock();
    std::byte*& address = block.emplace_back(Block{bytes}).address;
    address = Reserve(bytes);
    if (address == nullptr) {
      ReleaseCached();
      address = Reserve(bytes);
    }
    RIDGELINE_REQUIRE(address != nullptr, "device '{}' is out of memory: {} bytes more than {}",
                      name_, bytes, Statistics().used_bytes);
    lock.lock();
    ++statistics_.allocations;
  }
  statistics_.used_bytes += static_cast<int64_t>(bytes);
  statistics_.peak_used_bytes = std::max(statistics_.peak_used_bytes, statistics_.used_bytes);
  return block;
}

void DeviceQueue::GiveBack(Blocks& block) {
  if (!IsOwnProcess()) return;
  {
    const std::lock_guard lock(mutex_);
    statistics_.used_bytes -= static_cast<int64_t>(block.front().bytes);
    statistics_.cached_bytes += static_cast<int64_t>(block.front().bytes);
    cached_.splice(cached_.begin(), block);
    while (cached_.size() > kMaxCachedBlocks ||
           statistics_.cached_bytes > statistics_.peak_used_bytes + kSpareCachedBytes) {
      statistics_.cached_bytes -= static_cast<int64_t>(cached_.back().bytes);
      block.splice(block.end(), cached_, std::prev(cached_.end()));
    }
  }
  for (const Block& evicted : block) Free(evicted.address);
}

void DeviceQueue::RequireOwnProcess() const {
  if (!IsOwnProcess())
    ThrowUnsupported("device '{}' was opened before this process was forked; spawn it instead",
                     name_);
}

std::shared_ptr<std::byte> DeviceQueue::Allocate(size_t bytes) {
  RequireOwnProcess();
  Blocks block = Take(SizeClass(std::max<size_t>(bytes, 1)));
  std::byte* address = block.front().address;
  return {address, [this, block = std::move(block)](std::byte*) mutable { GiveBack(block); }};
}

MemoryStatistics DeviceQueue::Statistics() const {
  const std::lock_guard lock(mutex_);
  return statistics_;
}

void DeviceQueue::ResetPeak() {
  const std::lock_guard lock(mutex_);
  statistics_.peak_used_bytes = statistics_.used_bytes;
}

void DeviceQueue::ReleaseCached() {
  Blocks released;
  {
    const std::lock_guard lock(mutex_);
    released.swap(cached_);
    statistics_.cached_bytes = 0;
  }
  for (const Block& block : released) Free(block.address);
  Synchronize();
}

DlpackPlace DeviceQueue::Export(const std::byte* /*address*/) {
  ThrowUnsupported("DLPack has no name for device '{}'", name_);
}

std::byte* DeviceQueue::Import(const DlpackPlace& /*place*/) {
  ThrowUnsupported("DLPack has no name for device '{}'", name_);
}

std::vector<double> DeviceQueue::Time(Steps steps) {
  std::vector<double> seconds;
  Synchronize();
  auto start = std::chrono::steady_clock::now();
  steps([&] {
    Synchronize();
    const auto end = std::chrono::steady_clock::now();
    seconds.push_back(std::chrono::duration<double>(end - std::exchange(start, end)).count());
  });
  return seconds;
}

std::byte* HandleTable::Add(void* handle) {
  const std::lock_guard lock(mutex_);
  const size_t slot = std::ranges::find(handles_, nullptr) - handles_.begin();
  handles_.resize(std::max(handles_.size(), slot + 1));
  handles_[slot] = handle;
  return AddressOfSlot(slot);
}

void* HandleTable::Remove(const std::byte* block) {
  const std::lock_guard lock(mutex_);
  return std::exchange(handles_[SlotOf(block)], nullptr);
}

HandleTable::Place HandleTable::Find(const std::byte* address) const {
  const size_t slot = SlotOf(address);
  const std::lock_guard lock(mutex_);
  // The address of an empty tensor may be anything.
  if (slot >= handles_.size()) return {};
  return {handles_[slot], static_cast<size_t>(address - AddressOfSlot(slot))};
}

std::byte* HandleTable::AddressOf(const void* handle) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(handles_, handle);
  return handle != nullptr && found != handles_.end() ? AddressOfSlot(found - handles_.begin())
                                                      : nullptr;
}

}  // namespace ridgeline
