#include "frameworks.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "device_tensor.h"
#include "ridgeline/devices.h"
#include "ridgeline/eager.h"
#include "ridgeline/memory_watch.h"

namespace ridgeline::python {
namespace {

// It is never closed, since the framework's tensors may outlive the interpreter.
uintptr_t OpenForever(nb::handle device, int threads) {
  return reinterpret_cast<uintptr_t>(OpenEagerDevice(ToChain(device), threads).release());
}

void Watch(MemoryWatch* self, const std::vector<std::pair<uintptr_t, size_t>>& regions) {
  std::vector<std::span<const std::byte>> spans;
  spans.reserve(regions.size());
  for (const auto& [address, bytes] : regions) {
    spans.emplace_back(reinterpret_cast<const std::byte*>(address), bytes);  // NOLINT
  }
  new (self) MemoryWatch(spans);
}

}  // namespace

void DefineFrameworks(nb::module_& module) {
  module.def("open_eager_device", OpenForever, "The address of a ridgeline::EagerDevice.");
  module.def("default_threads", DefaultThreads);
  nb::class_<MemoryWatch>(module, "MemoryWatch", "Over (address, bytes) pairs.")
      .def("__init__", Watch)
      .def("changed", &MemoryWatch::Changed);
}

}  // namespace ridgeline::python
