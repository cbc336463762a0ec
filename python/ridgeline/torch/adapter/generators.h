#pragma once

#include <ATen/core/Generator.h>
#include <ATen/core/ivalue.h>

#include <cstdint>

namespace ridgeline::adapter {

const at::Generator& DefaultGenerator(c10::DeviceIndex index);
at::Generator NewGenerator(c10::DeviceIndex index);

// From the generator that `argument` holds, or else from the device's default one.
uint64_t DrawWord(const c10::IValue& argument, c10::DeviceIndex index);

}  // namespace ridgeline::adapter
