#pragma once

#include <nanobind/nanobind.h>

namespace ridgeline::python {

// QueueDevice and Request.
void DefineQueues(nanobind::module_& module);

}  // namespace ridgeline::python
