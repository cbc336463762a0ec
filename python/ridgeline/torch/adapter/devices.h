// Ridgeline's devices, as PyTorch's PrivateUse1 indices.
#pragma once

#include <c10/core/Device.h>

#include "ridgeline/eager.h"

namespace ridgeline::adapter {

inline constexpr c10::DeviceType kRidge = c10::DeviceType::PrivateUse1;

// An index of -1 stands for this thread's current device.
c10::DeviceIndex Resolve(c10::DeviceIndex index);
EagerDevice& DeviceAt(c10::DeviceIndex index);

}  // namespace ridgeline::adapter
