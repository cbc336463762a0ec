#pragma once

#include <cstring>
#include <unordered_map>

#include "base/check.h"
#include "base/fork_safe_mutex.h"
#include "device/queue.h"

namespace ridgeline::eager {

// The host's memory, with the cache and the statistics of a device's.
class HostMemory final : public DeviceQueue {
 public:
  explicit HostMemory(std::string name) : DeviceQueue(std::move(name), /*survives_fork=*/true) {}

  void Upload(const std::byte* host, std::byte* device, size_t bytes) override {
    std::memcpy(device, host, bytes);
  }
  void Download(const std::byte* device, std::byte* host, size_t bytes) override {
    std::memcpy(host, device, bytes);
  }
  void Synchronize() override {}

 private:
  std::byte* Reserve(size_t bytes) override {
    std::shared_ptr<std::byte> block;
    try {
      block = SystemAllocator()->Allocate(bytes);
    } catch (const OutOfMemoryError&) {
      return nullptr;
    }
    const std::lock_guard lock(mutex_);
    return blocks_.emplace(block.get(), block).first->first;
  }

  void Free(std::byte* block) noexcept override {
    const std::lock_guard lock(mutex_);
    blocks_.erase(block);
  }

  ForkSafeMutex mutex_;
  std::unordered_map<std::byte*, std::shared_ptr<std::byte>> blocks_;
};

}  // namespace ridgeline::eager
