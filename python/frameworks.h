// What the adapters to PyTorch and TensorPlay need of the core.
#pragma once

#include <nanobind/nanobind.h>

namespace ridgeline::python {

void DefineFrameworks(nanobind::module_& module);

}  // namespace ridgeline::python
