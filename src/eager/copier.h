#pragma once

#include "device/device.h"
#include "ridgeline/eager.h"
#include "runtime/device_chain.h"
#include "runtime/recent_cache.h"

namespace ridgeline::eager {

// Copies of any strides: on the host, on a device, and between the two.
class Copier {
 public:
  // Both outlive it. `memory` is the first device's own, or else the host's.
  Copier(const runtime::DeviceChain& devices, DeviceMemory& memory);

  void Copy(const EagerTensor& from, const EagerTensor& to, EagerTracer* tracer);

 private:
  void CopyAnyhow(const EagerTensor& from, const EagerTensor& to);
  void Rearrange(const Device& device, const EagerTensor& from, const EagerTensor& to);
  void Transfer(const EagerTensor& from, const EagerTensor& to);
  void Stage(const EagerTensor& from, const EagerTensor& to, bool on_host);
  void Patch(const EagerTensor& from, const EagerTensor& to);

  const Device& host_;
  const Device& device_;
  DeviceMemory& memory_;
  runtime::RecentCache<int64_t, BoundKernel> kernels_{256};
};

}  // namespace ridgeline::eager
