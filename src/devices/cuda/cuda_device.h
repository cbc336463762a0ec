#pragma once

#include <memory>

#include "device/device.h"

namespace ridgeline {

// The kernels of devices/gpu through NVRTC, with cuBLASLt for float32 matmuls.
std::unique_ptr<Device> MakeCudaDevice(const DeviceResources& resources, DeviceRequest& request);

// The same, with cuDNN for the convolutions that it takes.
std::unique_ptr<Device> MakeCudnnDevice(const DeviceResources& resources, DeviceRequest& request);

}  // namespace ridgeline
