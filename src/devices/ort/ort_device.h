#pragma once

#include <memory>

#include "device/device.h"

namespace ridgeline {

// Hands ONNX nodes to the ONNX Runtime in the request's library, or else to the system's.
std::unique_ptr<Device> MakeOrtDevice(const DeviceResources& resources, DeviceRequest& request);

}  // namespace ridgeline
