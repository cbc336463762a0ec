// Chains of devices.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "device/device.h"
#include "formats/delegate.h"

namespace ridgeline::runtime {

// Devices in order of priority.
using DeviceChain = std::vector<std::unique_ptr<Device>>;

// At the commas that are outside brackets, and without the spaces around them.
std::vector<std::string_view> SplitChain(std::string_view text);

// NAME, NAME:INDEX, or either with (KEY=VALUE,...).
DeviceRequest ParseRequest(std::string_view text);

// Opens the comma-separated devices of `names`. Unless `reference` is one, `cpu` and then it
// follow. One that is missing declines everything; that is an error if all are, or with `strict`
// the first.
DeviceChain OpenDevices(std::string_view names, const DeviceResources& resources, bool strict);

// The one that copies between layouts in host memory.
const Device& HostCopier(const DeviceChain& chain);

Delegates DelegatesOf(const DeviceChain& chain, bool strict);

const Device& FirstPresent(const DeviceChain& chain);

}  // namespace ridgeline::runtime
