// ridgeline.DeviceTensor, and the calls on a device's memory.
#pragma once

#include <nanobind/nanobind.h>

#include <string>

#include "ridgeline/tensor.h"

namespace ridgeline::python {

struct DeviceTensor {
  Tensor tensor;  // Row-major, and not on the host.
};

// A chain of devices. Those that installed packages supply are made known first.
std::string ToChain(nanobind::handle device);

void DefineDevices(nanobind::module_& module);

}  // namespace ridgeline::python
