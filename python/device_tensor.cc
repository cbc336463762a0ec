#include "device_tensor.h"

#include <memory>

#include "arguments.h"
#include "arrays.h"
#include "ridgeline/device_memory.h"
#include "ridgeline/devices.h"

namespace ridgeline::python {
namespace {

using nb::literals::operator""_a;

DeviceMemory& MemoryOf(nb::handle device) {
  const std::string name = ToChain(device);
  return *WithoutGil([&] { return &DeviceMemory::Of(name); });
}

DlpackPlace PlaceOf(const Tensor& tensor) {
  return WithoutGil([&] { return tensor.memory()->Export(tensor.raw_data()); });
}

nb::object ToNumpy(const DeviceTensor& self) {
  return ToArray(WithoutGil([&] { return self.tensor.To(nullptr); }));
}

// DLPack's DLManagedTensor, and what keeps its memory alive.
struct Exported {
  // The consumer's work on it may still be queued, and the block is about to be handed out again.
  static void Delete(Exported* done) {
    const std::unique_ptr<Exported> owner(done);
    try {
      done->tensor.memory()->Import(done->place);
    } catch (const Error&) {
      return;  // The device has failed, and its next call says so.
    }
  }

  nb::dlpack::dltensor view;
  void* context;
  void (*deleter)(Exported*);
  Tensor tensor;
  DlpackPlace place;
};

// The work on the tensor has ended by then, so the consumer's stream does not matter.
nb::object ToDlpack(const DeviceTensor& self, nb::handle /*stream*/, nb::handle /*max_version*/,
                    nb::handle device, nb::handle copy) {
  const bool to_host = device.equal(nb::make_tuple(nb::device::cpu::value, 0));
  if (to_host && !copy.is(nb::bool_(false))) return ToNumpy(self).attr("__dlpack__")();
  const DlpackPlace place = PlaceOf(self.tensor);
  if (copy.is(nb::bool_(true)) ||
      !(device.is_none() || device.equal(nb::make_tuple(place.device_type, place.device_id)))) {
    throw nb::buffer_error("a DeviceTensor is shared where it is, or copied to the host");
  }
  auto exported =
      std::make_unique<Exported>(Exported{{}, nullptr, Exported::Delete, self.tensor, place});
  const Layout& layout = exported->tensor.layout();
  exported->view = {place.data,
                    {place.device_type, place.device_id},
                    static_cast<int32_t>(layout.rank()),
                    ToDlpackType(layout.type),
                    const_cast<int64_t*>(layout.shape.data()),
                    const_cast<int64_t*>(layout.strides.data()),
                    place.byte_offset};
  // A consumer renames the capsule, and then owns the tensor.
  PyObject* capsule = PyCapsule_New(exported.get(), "dltensor", [](PyObject* dying) {
    if (PyCapsule_IsValid(dying, "dltensor") != 0)
      delete static_cast<Exported*>(PyCapsule_GetPointer(dying, "dltensor"));
  });
  if (capsule == nullptr) throw nb::python_error();
  static_cast<void>(exported.release());
  return nb::steal(capsule);
}

nb::tuple ShapeOf(const DeviceTensor& self) {
  nb::list sizes;
  for (const int64_t size : self.tensor.shape()) sizes.append(size);
  return nb::tuple(sizes);
}

void DefineDeviceTensor(nb::module_& module) {
  nb::class_<DeviceTensor>(module, "DeviceTensor", "An array in a device's memory.")
      .def(
          "__init__",
          [](DeviceTensor* self, nb::handle array, nb::handle device) {
            DeviceMemory& memory = MemoryOf(device);
            BorrowedArrays sources(BorrowedArrays::Access::kRead);
            const Tensor source = sources.BorrowArray(array, "array");
            new (self) DeviceTensor{WithoutGil([&] { return source.Copy(memory); })};
          },
          "array"_a.none(), "device"_a.none(), "Copies an array to the device.")
      .def("numpy", ToNumpy, "A copy on the host.")
      .def("__array__",
           [](const DeviceTensor& /*self*/, const nb::args& /*args*/, const nb::kwargs& /*named*/) {
             throw InvalidError("a DeviceTensor is not on the host; numpy() copies it there");
           })
      .def("__dlpack__", ToDlpack, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__",
           [](const DeviceTensor& self) {
             const DlpackPlace place = PlaceOf(self.tensor);
             return nb::make_tuple(place.device_type, place.device_id);
           })
      .def_prop_ro("shape", ShapeOf)
      .def_prop_ro("dtype", [](const DeviceTensor& self) { return ToDtype(self.tensor.type()); })
      .def_prop_ro("device",
                   [](const DeviceTensor& self) { return FromText(self.tensor.memory()->Name()); })
      .attr("__module__") = "ridgeline";
}

nb::list AllDevices() {
  const nb::object record = nb::module_::import_("ridgeline._records").attr("DeviceInfo");
  nb::list devices;
  for (const DeviceInfo& device : WithoutGil(ListDevices)) {
    devices.append(record(FromText(device.name), FromText(device.description), device.memory_bytes,
                          FromText(device.missing)));
  }
  return devices;
}

nb::object Statistics(nb::handle device) {
  const auto [used, peak, cached, allocations, reuses] = MemoryOf(device).Statistics();
  return nb::module_::import_("ridgeline._records")
      .attr("MemoryStatistics")(used, peak, cached, allocations, reuses);
}

}  // namespace

std::string ToChain(nb::handle device) {
  std::string chain = ToText(device, "device");
  if (chain != "cpu" && chain != "reference")
    nb::module_::import_("ridgeline._devices").attr("register")(device);
  return chain;
}

void DefineDevices(nb::module_& module) {
  DefineDeviceTensor(module);
  module.def("all_devices", AllDevices);
  module.def("set_device_library", [](nb::handle name, nb::handle library) {
    SetDeviceLibrary(ToText(name, "name"), ToPath(library, "library"));
  });
  module.def("memory_statistics", Statistics, "device"_a.none(),
             "What the allocator of a device with its own memory holds.");
  module.def(
      "release_memory", [](nb::handle device) { MemoryOf(device).ReleaseCached(); },
      "device"_a.none(), "Gives a device's cached blocks back to its driver.");
  module.def(
      "synchronize",
      [](nb::handle device) {
        DeviceMemory& memory = MemoryOf(device);
        WithoutGil([&] { memory.Synchronize(); });
      },
      "device"_a.none(), "Waits until a device has done all that is queued.");
}

}  // namespace ridgeline::python
