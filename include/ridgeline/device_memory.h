/// @file
/// The memory of a device that has its own. docs/devices.md is the guide.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "ridgeline/allocator.h"

namespace ridgeline {

struct MemoryStatistics {
  int64_t used_bytes = 0;
  int64_t peak_used_bytes = 0;
  int64_t cached_bytes = 0;  ///< Given back, and kept for reuse.
  int64_t allocations = 0;   ///< The blocks that the device has supplied.
  int64_t reuses = 0;        ///< Those that the cache has.
};

/// A place in a device's memory, in DLPack's terms.
struct DlpackPlace {
  static constexpr int kCuda = 2;
  static constexpr int kOpenCl = 4;

  int device_type = 0;
  int device_id = 0;
  void* data = nullptr;
  uint64_t byte_offset = 0;
};

/// A caching allocator and the one queue of a device. It lives as long as the process, and many
/// threads may use it. Its addresses can be offset, but the host cannot read through them.
class DeviceMemory : public Allocator {
 public:
  /// For a name such as "cuda:0". @throws Error if it is missing, or works in host memory.
  static DeviceMemory& Of(std::string_view device);

  DeviceMemory* AsDeviceMemory() final { return this; }

  virtual const std::string& Name() const = 0;
  virtual MemoryStatistics Statistics() const = 0;
  /// Lowers the peak to what is in use.
  virtual void ResetPeak() = 0;
  /// Returns the cached blocks to the device.
  virtual void ReleaseCached() = 0;

  /// Each takes its place in the queue, and returns once the host's memory is done with.
  virtual void Upload(const std::byte* host, std::byte* device, size_t bytes) = 0;
  virtual void Download(const std::byte* device, std::byte* host, size_t bytes) = 0;
  /// Waits until the queue is empty.
  virtual void Synchronize() = 0;

  /// These wait for the work on both sides. @throws UnsupportedError if they cannot.
  virtual DlpackPlace Export(const std::byte* address) = 0;
  virtual std::byte* Import(const DlpackPlace& place) = 0;

  /// The one that a DLPack tensor lies in. @throws Error if Ridgeline has no such device.
  static DeviceMemory& Of(const DlpackPlace& place);
};

}  // namespace ridgeline
