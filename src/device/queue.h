// What a device with memory of its own implements, besides its kernels.
#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/fork_depth.h"
#include "base/fork_safe_mutex.h"
#include "base/function_ref.h"
#include "ridgeline/device_memory.h"

namespace ridgeline {

// Work runs in the order in which it is queued, so a block can be handed out again as soon as the
// last work on it is queued.
class DeviceQueue : public DeviceMemory {
 public:
  // Queues steps, and calls its argument after each.
  using Steps = FunctionRef<void(FunctionRef<void()> after_step)>;

  explicit DeviceQueue(std::string name, bool survives_fork = false)
      : name_(std::move(name)), survives_fork_(survives_fork) {}

  const std::string& Name() const final { return name_; }
  // If the device has no room, it releases the cache and tries once more.
  std::shared_ptr<std::byte> Allocate(size_t bytes) final;
  MemoryStatistics Statistics() const final;
  void ResetPeak() final;
  void ReleaseCached() final;

  DlpackPlace Export(const std::byte* address) override;
  std::byte* Import(const DlpackPlace& place) override;

  // The seconds that the device spends on each step. By default it waits after each.
  virtual std::vector<double> Time(Steps steps);

  // Does what `enqueue` does, which is the same whenever `recording` and `addresses` are. The
  // device may keep anything in `recording`, and guards it itself.
  virtual void Replay(std::shared_ptr<void>& /*recording*/,
                      std::span<std::byte* const> /*addresses*/, FunctionRef<void()> enqueue) {
    enqueue();
  }

 protected:
  // A driver's state does not survive a fork.
  bool IsOwnProcess() const { return survives_fork_ || fork_depth_ == ForkDepth(); }
  void RequireOwnProcess() const;

  // Null if there is no room.
  virtual std::byte* Reserve(size_t bytes) = 0;
  virtual void Free(std::byte* block) noexcept = 0;

 private:
  struct Block {
    size_t bytes;
    std::byte* address;
  };
  using Blocks = std::list<Block>;  // A node can be given back without allocating.

  Blocks Take(size_t bytes);
  void GiveBack(Blocks& block);

  std::string name_;
  bool survives_fork_;
  int fork_depth_ = ForkDepth();
  mutable ForkSafeMutex mutex_;
  Blocks cached_;  // The most recently used first.
  MemoryStatistics statistics_;
};

// Addresses for a device whose blocks are handles, which cannot be offset themselves.
class HandleTable {
 public:
  struct Place {
    void* handle;
    size_t offset;
  };

  std::byte* Add(void* handle);
  // Returns the handle.
  void* Remove(const std::byte* block);
  Place Find(const std::byte* address) const;
  // Null if it is not one of them.
  std::byte* AddressOf(const void* handle) const;

 private:
  mutable std::mutex mutex_;
  std::vector<void*> handles_;
};

}  // namespace ridgeline
