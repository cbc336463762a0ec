#pragma once

#include <nanobind/nanobind.h>

namespace ridgeline::python {

// Adds `compare` and `Comparison`.
void DefineCompare(nanobind::module_& module);

}  // namespace ridgeline::python
