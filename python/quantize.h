#pragma once

#include <nanobind/nanobind.h>

namespace ridgeline::python {

// Adds quantize, its report, pack and keygen.
void DefineQuantize(nanobind::module_& module);

}  // namespace ridgeline::python
