#include "peak.h"

#include "arguments.h"
#include "device_tensor.h"
#include "ridgeline/device_peak.h"
#include "ridgeline/error.h"
#include "ridgeline/peak.h"

namespace ridgeline::python {
namespace {

nb::object Peak(nb::handle device, nb::handle core, nb::handle mixes, nb::handle pairs,
                nb::handle seconds) {
  PeakOptions options = {.mixes = ToTexts(mixes, "mixes"), .pairs = ToBool(pairs, "pairs")};
  if (!core.is_none()) options.core = ToInt(core, "core");
  if (!nb::try_cast(seconds, options.seconds)) ThrowWrongType("seconds", "a number", seconds);
  const std::string name = ToChain(device);
  const std::string json = [&] {
    const nb::gil_scoped_release release;
    return name == "cpu" ? ToJson(MeasurePeak(options)) : ToJson(MeasureDevicePeak(name, options));
  }();
  return nb::module_::import_("json").attr("loads")(FromText(json));
}

}  // namespace

void DefinePeak(nb::module_& module) {
  using nb::literals::operator""_a;
  module.def("peak", Peak, nb::kw_only(), "device"_a.none() = "cpu", "core"_a = nb::none(),
             "mixes"_a.none() = nb::tuple(), "pairs"_a.none() = false,
             "seconds"_a.none() = PeakOptions().seconds,
             "Measures this processor or a GPU, as `ridgeline peak --json` does.\n\n"
             "With `mixes`, such as [\"fma:2,add:2\"], or `pairs`, it measures only those.");
}

}  // namespace ridgeline::python
