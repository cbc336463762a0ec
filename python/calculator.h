#pragma once

#include <nanobind/nanobind.h>

namespace ridgeline::python {

void DefineCalculator(nanobind::module_& module);

}  // namespace ridgeline::python
