#pragma once

#include <memory>

#include "device/device.h"

namespace ridgeline {

// The device of the request's library, which implements ridgeline/plugin.h. It gets every option.
std::unique_ptr<Device> MakePluginDevice(const DeviceResources& resources, DeviceRequest& request);

}  // namespace ridgeline
