#pragma once

#include <memory>

#include "device/device.h"

namespace ridgeline {

// Convolution, matmul, pooling and layer norm in float32, by oneDNN 2. The thread pool's work moves
// to OpenMP's threads, since two sets of spinning threads would take each other's cores.
std::unique_ptr<Device> MakeOneDnnDevice(const DeviceResources& resources, DeviceRequest& request);

}  // namespace ridgeline
