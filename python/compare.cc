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
  ForEachSample(samples, net.Info().inputs,
                [&](const NamedTensors& inputs) { comparer.Add(inputs); });
  return comparer.Result();
}

}  // namespace

void DefineCompare(nb::module_& module) {
  nb::class_<ModelComparison>(module, "Comparison", "How far two Inferencers agree.")
      .def(
          "__str__",
          [](const ModelComparison& comparison) { return FromText(ridgeline::ToText(comparison)); })
      .def(
          "to_dict", [](const ModelComparison& comparison) { return FromJson(ToJson(comparison)); },
          "What `ridgeline compare --json` prints, with real infinities.")
      .def_prop_ro("snr", &ModelComparison::OutputSnr, "The lowest of the outputs, in decibels.")
      .attr("__module__") = "ridgeline";
  module.def("compare", Compare, "tested"_a.none(), "baseline"_a.none(), "samples"_a.none(),
             "outputs"_a = nb::none(),
             "Runs two Inferencers, and gives the SNR of each output and layer.\n\n"
             "`samples` is {name: array}, or any iterable of those. `outputs` is as for run.");
}

}  // namespace ridgeline::python
