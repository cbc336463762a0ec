#include "compare.h"

#include "arguments.h"
#include "arrays.h"
#include "ridgeline/compare.h"

namespace ridgeline::python {
namespace {

using nb::literals::operator""_a;

const Inferencer& ToInferencer(nb::handle object, std::string_view what) {
  if (!nb::isinstance<Inferencer>(object)) ThrowWrongType(what, "an Inferencer", object);
  return nb::cast<const Inferencer&>(object);
}

ModelComparison Compare(nb::handle tested, nb::handle baseline, nb::handle samples,
                        nb::handle outputs) {
  const Inferencer& net = ToInferencer(tested, "tested");
  Comparer comparer(net, ToInferencer(baseline, "baseline"),
                    outputs.is_none() ? std::vector<std::string>() : ToTexts(outputs, "outputs"));
  const auto add = [&](nb::handle feeds) {
    BorrowedArrays sources(BorrowedArrays::Access::kRead);
    const NamedTensors inputs = sources.Borrow(ToDict(feeds, "a sample"), net.Info().inputs);
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    const nb::gil_scoped_release release;
    comparer.Add(inputs);
  };
  if (nb::hasattr(samples, "keys")) {
    add(samples);
  } else if (nb::isinstance<nb::iterable>(samples)) {
    for (const nb::handle feeds : samples) add(feeds);
  } else {
    ThrowWrongType("samples", "a dict of inputs, or an iterable of them", samples);
  }
  return comparer.Result();
}

// Python has the infinities that JSON must write as text.
nb::dict RestoreInfinities(nb::dict object) {
  for (const char* key : {"snr", "max_error", "decibels"}) {
    const nb::handle value = PyDict_GetItemString(object.ptr(), key);
    if (value && !value.is_none()) object[key] = nb::float_(value);
  }
  return object;
}

nb::object ToPlainData(const ModelComparison& comparison) {
  return nb::module_::import_("json").attr("loads")(
      FromText(ToJson(comparison)), "object_hook"_a = nb::cpp_function(RestoreInfinities));
}

}  // namespace

void DefineCompare(nb::module_& module) {
  nb::class_<ModelComparison>(module, "Comparison", "How far two Inferencers agree.")
      .def(
          "__str__",
          [](const ModelComparison& comparison) { return FromText(ridgeline::ToText(comparison)); })
      .def("to_dict", ToPlainData, "What `ridgeline compare --json` prints, with real infinities.")
      .def_prop_ro("snr", &ModelComparison::OutputSnr, "The lowest of the outputs, in decibels.")
      .attr("__module__") = "ridgeline";
  module.def("compare", Compare, "tested"_a.none(), "baseline"_a.none(), "samples"_a.none(),
             "outputs"_a = nb::none(),
             "Runs two Inferencers, and gives the SNR of each output and layer.\n\n"
             "`samples` is {name: array}, or any iterable of those. `outputs` is as for run.");
}

}  // namespace ridgeline::python
