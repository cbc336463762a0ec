// The devices that Ridgeline knows: its own, and the plug-ins that have been named.
#pragma once

#include <memory>

#include "device/device.h"

namespace ridgeline::runtime {

// Throws an UnsupportedError if this machine or this build lacks the device, and an InvalidError
// if the request is wrong.
std::unique_ptr<Device> OpenDevice(DeviceRequest request, const DeviceResources& resources);

}  // namespace ridgeline::runtime
