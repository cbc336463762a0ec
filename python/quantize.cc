#include "quantize.h"

#include <optional>

#include "arguments.h"
#include "arrays.h"
#include "ridgeline/quantize.h"

namespace ridgeline::python {
namespace {

using nb::literals::operator""_a;

// Bits may be given as numbers.
std::string ToWord(nb::handle object, std::string_view what) {
  return PyLong_Check(object.ptr()) ? std::to_string(ToInt(object, what)) : ToText(object, what);
}

double ToNumber(nb::handle object, std::string_view what) {
  double number = 0;
  if (!nb::try_cast(object, number)) ThrowWrongType(what, "a number", object);
  return number;
}

// One line of sys.stderr, which is cleared at the end. It also lets Ctrl-C through.
class ProgressLine {
 public:
  // By default it is shown only on a terminal.
  explicit ProgressLine(nb::handle wanted) : stream_(nb::module_::import_("sys").attr("stderr")) {
    shown_ = wanted.is_none()
                 ? nb::hasattr(stream_, "isatty") && nb::bool_(stream_.attr("isatty")())
                 : ToBool(wanted, "progress");
  }

  void Show(const std::string& text) const {
    const nb::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!shown_) return;
    stream_.attr("write")(FromText("\r\33[K" + text));
    stream_.attr("flush")();
  }

 private:
  nb::object stream_;
  bool shown_;
};

QuantizeReport Quantize(nb::handle model, nb::handle samples, nb::handle bits, nb::handle output,
                        nb::handle target_snr, nb::handle weight_bits, nb::handle layers,
                        nb::handle power_of_two, nb::handle range, nb::handle percentile,
                        nb::handle equalize, nb::handle bias_correction, nb::handle format,
                        nb::handle threads, nb::handle key, nb::handle external_data_dir,
                        nb::handle progress) {
  const std::filesystem::path path = ToPath(output, "output");
  const ProgressLine line(progress);
  QuantizeOptions options{.power_of_two = ToBool(power_of_two, "power_of_two"),
                          .equalize = ToBool(equalize, "equalize"),
                          .correct_bias = ToBool(bias_correction, "bias_correction")};
  options.SetBits(ToWord(bits, "bits"));
  options.SetRange(ToText(range, "range"));
  options.SetFormatFor(path);
  if (!format.is_none()) options.SetFormat(ToText(format, "format"));
  if (!percentile.is_none()) options.percentile = ToNumber(percentile, "percentile");
  if (!target_snr.is_none()) options.target_snr = ToNumber(target_snr, "target_snr");
  if (!weight_bits.is_none()) options.weight_bits = ToInt(weight_bits, "weight_bits");
  if (!threads.is_none()) options.threads = ToInt(threads, "threads");
  for (const auto [pattern, word] : layers.is_none() ? nb::dict() : ToDict(layers, "layers")) {
    options.overrides.push_back(
        LayerOverride::Parse(ToText(pattern, "a pattern"), ToWord(word, "a layer's bits")));
  }
  options.progress = [&](std::string_view stage, int64_t done, int64_t total) {
    line.Show(ProgressBar(stage, done, total));
  };
  Quantizer quantizer(ToSource(model, key, external_data_dir), options);
  const int64_t total = nb::hasattr(samples, "keys") ? 1 : nb::len_hint(samples);
  int64_t done = 0;
  ForEachSample(samples, quantizer.Info().inputs, [&](const NamedTensors& inputs) {
    options.progress("calibrating", done++, total);
    quantizer.Add(inputs);
  });
  const nb::gil_scoped_release release;
  QuantizeReport report = quantizer.Write(path);
  line.Show("");
  return report;
}

void Pack(nb::handle model, nb::handle output, nb::handle key, nb::handle external_data_dir) {
  const ModelSource source = ToSource(model, key, external_data_dir);
  const std::filesystem::path path = ToPath(output, "output");
  const nb::gil_scoped_release release;
  PackModel(source, path);
}

}  // namespace

void DefineQuantize(nb::module_& module) {
  nb::class_<QuantizeReport>(module, "QuantizeReport", "What quantising did to each layer.")
      .def("__str__",
           [](const QuantizeReport& report) { return FromText(ridgeline::ToText(report)); })
      .def(
          "to_dict", [](const QuantizeReport& report) { return FromJson(ToJson(report)); },
          "What `ridgeline quantize --json` prints, with real infinities.")
      .def(
          "write_html",
          [](const QuantizeReport& report, nb::handle path) {
            WriteHtml(report, ToPath(path, "path"));
          },
          "path"_a.none(), "Writes the report as a page.")
      .def_prop_ro("snr", &QuantizeReport::OutputSnr, "The lowest of the outputs, in decibels.")
      .attr("__module__") = "ridgeline";
  module.def("quantize", Quantize, "model"_a.none(), "samples"_a.none(), "bits"_a.none() = 8,
             "output"_a = nb::none(), nb::kw_only(), "target_snr"_a = nb::none(),
             "weight_bits"_a = nb::none(), "layers"_a = nb::none(), "power_of_two"_a.none() = false,
             "range"_a.none() = "min-max", "percentile"_a = nb::none(), "equalize"_a.none() = true,
             "bias_correction"_a.none() = true, "format"_a = nb::none(), "threads"_a = nb::none(),
             "key"_a = nb::none(), "external_data_dir"_a = nb::none(), "progress"_a = nb::none(),
             "Calibrates a model on any iterable of {name: array}, and writes it in fixed point.");
  module.def("pack", Pack, "model"_a.none(), "output"_a.none(), nb::kw_only(), "key"_a = nb::none(),
             "external_data_dir"_a = nb::none(),
             "Writes a model as a bundle, which is encrypted if there is a key.");
  module.def(
      "keygen", [](nb::handle path) { GenerateKeyFile(ToPath(path, "path")); }, "path"_a.none(),
      "Writes a new key file. It never replaces one.");
}

}  // namespace ridgeline::python
