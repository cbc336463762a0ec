#include <algorithm>
#include <random>

#include "base/atomic_write.h"
#include "base/check.h"
#include "base/thread_pool.h"
#include "base/type_dispatch.h"
#include "formats/output_file.h"
#include "quant/emit.h"
#include "quant/measure.h"
#include "quant/options.h"
#include "quant/widen.h"

namespace ridgeline {
namespace quant {
namespace {

// The samples that are kept for measuring, and those of them that rank layers.
constexpr size_t kKeptSamples = 16;
constexpr size_t kQuickSamples = 4;

using FileBytes = std::shared_ptr<const std::vector<std::byte>>;

Inferencer Load(const ModelSource& source, const QuantizeOptions& options) {
  Inferencer::Builder builder;
  if (options.threads) builder.WithThreads(*options.threads);
  return builder.WithSource(source).Build();
}

bool IsReservedName(std::string_view name, const Model& model) {
  const size_t colon = name.rfind(':');
  constexpr std::string_view kSuffixes[] = {":int",  ":wide", ":weights", ":table",
                                            ":step", ":zero", ":float",   ":bias"};
  return colon != std::string_view::npos && std::ranges::count(kSuffixes, name.substr(colon)) > 0 &&
         model.tensors.contains(std::string(name.substr(0, colon)));
}

bool HasNan(const Tensor& x) {
  return x.type() == DataType::kF32 &&
         std::ranges::any_of(x.ToVector<float>(), [](float value) { return std::isnan(value); });
}

// Whether a mask that no softmax claimed, or an overflow, passes through the layer.
bool SeesMask(const Layer& layer, const Calibration& calibration) {
  constexpr double kDwarfed = 1.0 / 64;
  if (layer.kind == Layer::Kind::kSoftmax) return false;
  std::vector<const Value*> tensors = layer.Operands();
  tensors.push_back(layer.output);
  return std::ranges::any_of(tensors, [&](const Value* value) {
    const Statistics& seen = calibration.at(value);
    return seen.extreme || (seen.least <= kMaskLevel && seen.greatest < -seen.least * kDwarfed);
  });
}

}  // namespace
}  // namespace quant

class Quantizer::Impl {
 public:
  Impl(const ModelSource& source, QuantizeOptions options)
      : options_(quant::Checked(std::move(options))),
        key_(Key::For(source)),
        file_(source),
        model_(LoadModel(file_)),
        flow_(model_, onnx::MeasuredTensors(file_)),
        found_(quant::FindLayers(flow_)),
        net_(quant::Load(source, options_)),
        threads_(net_.Threads()),
        calibration_(quant::PrepareCalibration(found_.layers)) {
    RIDGELINE_REQUIRE(!found_.layers.empty(), "the model has no float32 layer to quantise");
    RIDGELINE_REQUIRE(!WritesOnnx() || !key_,
                      "an ONNX file cannot be encrypted, but a key was given or "
                      "RIDGELINE_KEY_FILE is set");
    for (const auto& [name, value] : model_.tensors) {
      RIDGELINE_REQUIRE(
          !quant::IsReservedName(name, model_),
          "quantising needs the name '{}' for a tensor of its own; rename the model's", name);
    }
    overrides_ = quant::MatchOverrides(found_.layers, options_);
    for (auto& [value, statistics] : calibration_) {
      if (value->fact.is_constant()) continue;
      observed_.outputs.push_back(value->name);
      observers_.push_back(&statistics);
    }
    for (const TensorInfo& output : Info().outputs) {
      if (IsFloat(output.type)) outputs_.outputs.push_back(output.name);
    }
  }

  const ModelInfo& Info() const { return net_.Info(); }

  void Add(const NamedTensors& inputs) {
    const NamedTensors tensors = net_.Run(inputs, observed_);
    for (const auto& [name, tensor] : inputs) {
      RIDGELINE_REQUIRE(!quant::HasNan(tensor), "input '{}' has a NaN", name);
    }
    if (std::ranges::all_of(tensors, [](const auto& entry) { return entry.second.size() == 0; }))
      return;
    threads_.ParallelFor(std::ssize(tensors),
                         [&](int64_t i, int /*thread*/) { observers_[i]->Add(tensors[i].second); });
    // Each sample is as likely as any other to be among those kept.
    const size_t place =
        kept_.size() < quant::kKeptSamples ? kept_.size() : random_() % (samples_ + 1);
    ++samples_;
    if (place >= quant::kKeptSamples) return;
    kept_.resize(std::max(kept_.size(), place + 1));
    kept_[place].clear();
    for (const auto& [name, tensor] : inputs) kept_[place].emplace_back(name, tensor.Copy());
  }

  QuantizeReport Write(const std::filesystem::path& output) {
    RIDGELINE_REQUIRE(samples_ > 0, "calibration needs at least one sample that is not empty");
    RequireReplaceable(output, model_);
    QuantizeReport report{.output = output,
                          .encrypted = key_.has_value(),
                          .samples = samples_,
                          .measured_samples = std::ssize(kept_),
                          .floats = found_.floats};
    const quant::Widths widths = ChooseWidths(report);
    const quant::Scheme scheme(found_.layers, widths, calibration_, options_);
    const quant::Emitted emitted = Emit(scheme);
    quant::FileBytes file = Assemble(emitted, WritesOnnx(), std::nullopt);
    const Inferencer net = quant::Load({.bytes = file}, options_);
    MeasureLayers(scheme, net, report);
    report.outputs = MeasureOutputs(net, kept_.size());
    if (key_) file = Assemble(emitted, false, key_);
    for (const auto& mapped : model_.files) mapped->RequireUnchanged();
    WriteAtomically(output, {*file});
    report.bytes = std::ssize(*file);
    return report;
  }

 private:
  bool WritesOnnx() const { return options_.format == QuantizeOptions::Format::kOnnx; }

  quant::Emitted Emit(const quant::Scheme& scheme) const {
    const auto opset = Info().opsets.find("");
    return WritesOnnx() ? quant::EmitQdq(scheme, opset != Info().opsets.end() ? opset->second : 0)
                        : quant::EmitIntegers(scheme);
  }

  quant::FileBytes Assemble(const quant::Emitted& emitted, bool as_onnx,
                            const std::optional<Key>& key) const {
    if (!as_onnx) {
      return std::make_shared<const std::vector<std::byte>>(
          onnx::WriteBundle(file_, emitted.changes, ToJson(emitted.table), key));
    }
    const std::string text = onnx::WriteOnnx(file_, emitted.changes);
    const Bytes bytes = std::as_bytes(std::span(text));
    return std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
  }

  Inferencer Try(const quant::Emitted& emitted) const {
    return quant::Load({.bytes = Assemble(emitted, false, std::nullopt)}, options_);
  }

  quant::Widths ChooseWidths(QuantizeReport& report) const {
    quant::Widths widths;
    std::vector<size_t> candidates;
    for (const quant::Layer& layer : found_.layers) {
      const LayerOverride* given = overrides_[widths.size()];
      const bool masked = quant::SeesMask(layer, calibration_);
      if (given == nullptr && !masked) candidates.push_back(widths.size());
      widths.push_back(masked             ? std::nullopt
                       : given != nullptr ? given->bits
                                          : LayerBits{options_.weight_bits.value_or(options_.bits),
                                                      options_.bits});
      if (widths.back()) continue;
      report.floats.push_back(
          {layer.output->name, std::string(layer.KindName()),
           masked ? "it holds a mask, or values that are not finite" : "an override keeps it so"});
    }
    if (!options_.mixed) return widths;
    RIDGELINE_REQUIRE(!outputs_.outputs.empty(), "a target SNR needs a model with a float output");
    return quant::Widen(widths, candidates, options_, [&](const quant::Widths& trial, bool quick) {
      const quant::Scheme scheme(found_.layers, trial, calibration_, options_);
      const size_t samples = quick ? std::min(quant::kQuickSamples, kept_.size()) : kept_.size();
      return QuantizeReport{.outputs = MeasureOutputs(Try(Emit(scheme)), samples)}.OutputSnr();
    });
  }

  std::vector<QuantizedOutput> MeasureOutputs(const Inferencer& net, size_t samples) const {
    std::vector<quant::Agreement> agreements(outputs_.outputs.size());
    for (const NamedTensors& inputs : std::span(kept_).first(agreements.empty() ? 0 : samples)) {
      const NamedTensors exact = net_.Run(inputs, outputs_);
      const NamedTensors rounded = net.Run(inputs, outputs_);
      for (size_t i = 0; i < agreements.size(); ++i)
        agreements[i].Add(exact[i].second, rounded[i].second);
    }
    std::vector<QuantizedOutput> outputs;
    for (size_t i = 0; i < agreements.size(); ++i) {
      outputs.push_back({outputs_.outputs[i], agreements[i].Snr()});
    }
    return outputs;
  }

  static QuantizedLayer Describe(const quant::Scheme& scheme, size_t index) {
    const quant::Layer& layer = scheme.layers[index];
    const std::string& name = layer.output->name;
    QuantizedLayer entry{name, std::string(layer.KindName()), layer.NodeNames()};
    if (layer.weights.defined()) entry.weight_bits = scheme.widths[index]->weights;
    for (size_t i = 0; i < layer.inputs.size(); ++i) {
      const bool narrowed = layer.is_product() && scheme.Narrowed(index, i);
      entry.input_bits =
          std::max(entry.input_bits, narrowed ? 8 : scheme.Stored(layer.inputs[i]).bits);
    }
    entry.format = scheme.Stored(layer.output).Describe(name + ":int");
    return entry;
  }

  void MeasureLayers(const quant::Scheme& scheme, const Inferencer& net, QuantizeReport& report) {
    RunOptions results;
    RunOptions lone_results;
    std::vector<const quant::Format*> formats;
    for (size_t index = 0; index < scheme.layers.size(); ++index) {
      if (!scheme.widths[index]) continue;
      const std::string& name = report.layers.emplace_back(Describe(scheme, index)).name;
      results.outputs.push_back(name);
      lone_results.outputs.push_back(name + std::string(quant::kAlone));
      formats.push_back(&scheme.Stored(scheme.layers[index].output));
    }
    RIDGELINE_REQUIRE(!formats.empty(), "every layer would stay in float");
    const Inferencer lone_net = Try(quant::EmitAlone(scheme));
    std::vector<std::array<quant::Agreement, 2>> agreements(formats.size());
    for (size_t sample = 0; sample < kept_.size(); ++sample) {
      options_.progress("measuring", static_cast<int64_t>(sample), std::ssize(kept_));
      const NamedTensors exact = net_.Run(kept_[sample], results);
      const NamedTensors lone = lone_net.Run(kept_[sample], lone_results);
      const NamedTensors rounded = net.Run(kept_[sample], results);
      threads_.ParallelFor(std::ssize(exact), [&](int64_t i, int /*thread*/) {
        QuantizedLayer& entry = report.layers[i];
        agreements[i][0].Add(exact[i].second, lone[i].second);
        agreements[i][1].Add(exact[i].second, rounded[i].second);
        entry.snr_alone = agreements[i][0].Snr();
        entry.snr_accumulated = agreements[i][1].Snr();
        entry.values += exact[i].second.size();
        entry.saturated += quant::CountSaturated(exact[i].second, *formats[i]);
      });
    }
  }

  QuantizeOptions options_;
  std::optional<Key> key_;
  ModelFile file_;
  Model model_;
  quant::Dataflow flow_;
  quant::Layers found_;
  Inferencer net_;
  ThreadPool threads_;
  quant::Calibration calibration_;
  std::vector<const LayerOverride*> overrides_;
  RunOptions observed_;
  std::vector<quant::Statistics*> observers_;  // For each of those.
  RunOptions outputs_;
  int64_t samples_ = 0;
  std::vector<NamedTensors> kept_;
  std::mt19937_64 random_;
};

double QuantizeReport::OutputSnr() const {
  return outputs.empty() ? HUGE_VAL : std::ranges::min(outputs, {}, &QuantizedOutput::snr).snr;
}

Quantizer::Quantizer(const ModelSource& model, QuantizeOptions options)
    : impl_(std::make_unique<Impl>(model, std::move(options))) {}

Quantizer::~Quantizer() = default;

const ModelInfo& Quantizer::Info() const { return impl_->Info(); }

void Quantizer::Add(const NamedTensors& inputs) { impl_->Add(inputs); }

QuantizeReport Quantizer::Write(const std::filesystem::path& output) {
  return impl_->Write(output);
}

}  // namespace ridgeline
