#pragma once

#include <memory>

#include "device/device.h"

namespace ridgeline {

// The indices count through every platform's devices, GPUs first.
std::unique_ptr<Device> MakeOpenClDevice(const DeviceResources& resources, DeviceRequest& request);

}  // namespace ridgeline
