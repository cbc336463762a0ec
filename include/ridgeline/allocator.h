/// @file
/// Where memory comes from.
#pragma once

#include <cstddef>
#include <memory>

namespace ridgeline {

class DeviceMemory;

/// A source of memory. Implementations must be safe to call from many threads.
class Allocator {
 public:
  /// Every block starts on a multiple of this many bytes.
  static constexpr size_t kAlignment = 64;

  virtual ~Allocator() = default;

  /// Returns `bytes` of uninitialised memory, which is given back when the last copy of the
  /// pointer goes. The block may outlive the allocator.
  virtual std::shared_ptr<std::byte> Allocate(size_t bytes) = 0;

  /// Null if its memory is the host's.
  virtual DeviceMemory* AsDeviceMemory() { return nullptr; }
};

/// Takes each block from the system, large ones on huge pages, and keeps nothing.
const std::shared_ptr<Allocator>& SystemAllocator();

}  // namespace ridgeline
