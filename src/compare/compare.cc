#include "ridgeline/compare.h"

#include <algorithm>
#include <limits>
#include <unordered_map>
#include <utility>

#include "base/check.h"
#include "base/type_dispatch.h"
#include "compare/layers.h"
#include "ops/block_function.h"

namespace ridgeline {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// For each of `items`, the one of `others` with its name; or else the one at its position, unless
// that has a namesake of its own; or else null.
template <class Item>
std::vector<const Item*> Counterparts(const std::vector<Item>& items,
                                      const std::vector<Item>& others, std::string Item::*name) {
  std::unordered_map<std::string_view, const Item*> by_name;
  for (const Item& other : others) by_name.emplace(other.*name, &other);
  std::vector<const Item*> found;
  for (const Item& item : items) {
    const auto namesake = by_name.find(item.*name);
    found.push_back(namesake != by_name.end() ? namesake->second : nullptr);
  }
  for (const Item& item : items) by_name.erase(item.*name);
  for (size_t i = 0; i < std::min(items.size(), others.size()); ++i) {
    if (found[i] == nullptr && by_name.contains(others[i].*name)) found[i] = &others[i];
  }
  return found;
}

void FindDrops(ModelComparison& comparison) {
  double lowest = kInfinity;
  for (size_t index = 0; index < comparison.layers.size(); ++index) {
    const LayerComparison& layer = comparison.layers[index];
    if (!IsFloat(layer.type) || !layer.problem.empty() || !layer.snr || *layer.snr >= lowest) {
      continue;
    }
    const double drop = std::exchange(lowest, *layer.snr) - *layer.snr;
    if (!comparison.first_difference) {
      comparison.first_difference = index;
    } else if (!comparison.largest_drop || drop > comparison.largest_drop->decibels) {
      comparison.largest_drop = {index, drop};
    }
  }
}

}  // namespace

class Comparer::Impl {
 public:
  Impl(const Inferencer& tested, const Inferencer& baseline, std::vector<std::string> outputs)
      : tested_(tested), baseline_(baseline), options_{.outputs = std::move(outputs)} {
    const std::vector<TensorInfo>& inputs = tested_.Info().inputs;
    const auto counterparts = Counterparts(inputs, baseline_.Info().inputs, &TensorInfo::name);
    for (size_t i = 0; i < inputs.size(); ++i) baseline_inputs_[inputs[i].name] = counterparts[i];
  }

  void Add(const NamedTensors& inputs) {
    layers_.StartSample(samples_);
    const NamedTensors actual = WatchAndRun(tested_, inputs, layers_);
    const NamedTensors expected = RunBaseline(inputs);
    const auto counterparts = Counterparts(actual, expected, &NamedTensors::value_type::first);
    for (size_t i = 0; i < actual.size(); ++i) {
      const auto& [name, tensor] = actual[i];
      if (i == outputs_.size()) {
        outputs_.push_back({{{name, tensor.type(), tensor.shape()}},
                            compare::Agreement(layers_.ChannelsOf(name), IsFloat(tensor.type()))});
      }
      if (counterparts[i] == nullptr) continue;
      outputs_[i].result.baseline_name = counterparts[i]->first;
      outputs_[i].agreement.Add(tensor, counterparts[i]->second, samples_);
    }
    ++samples_;
  }

  ModelComparison Result() const {
    RIDGELINE_REQUIRE(samples_ > 0, "there are no samples to compare");
    ModelComparison comparison{
        .tested = {tested_.DeviceNames(), tested_.PrecisionName(), layers_.work()},
        .baseline = {baseline_.DeviceNames(), baseline_.PrecisionName(), baseline_layers_.work()},
        .samples = samples_,
        .layers = layers_.Report()};
    for (const auto& [result, agreement] : outputs_) {
      OutputComparison& output = comparison.outputs.emplace_back(result);
      agreement.Report(output);
      output.top1_rows = agreement.top1_rows();
      output.top1_equal = agreement.top1_equal();
    }
    FindDrops(comparison);
    return comparison;
  }

 private:
  struct Output {
    OutputComparison result;
    compare::Agreement agreement;
  };

  // The outputs are an ordinary run's, so that watching cannot flatter them.
  NamedTensors WatchAndRun(const Inferencer& net, const NamedTensors& inputs,
                           LayerWatcher& watcher) const {
    net.Watch(inputs, watcher, options_);
    return net.Run(inputs, options_);
  }

  // The tested model has accepted the inputs' names.
  NamedTensors RunBaseline(const NamedTensors& inputs) {
    NamedTensors renamed;
    for (const auto& [name, tensor] : inputs) {
      const TensorInfo* input = baseline_inputs_.at(name);
      if (input == nullptr) continue;
      const bool cast =
          input->type != tensor.type() && IsFloat(input->type) && IsFloat(tensor.type());
      renamed.emplace_back(input->name, cast ? Converted(tensor, input->type) : tensor);
    }
    try {
      return WatchAndRun(baseline_, renamed, baseline_layers_);
    } catch (const Error&) {
      RethrowWithContext("the baseline");
    }
  }

  Inferencer tested_;
  Inferencer baseline_;
  RunOptions options_;
  std::unordered_map<std::string, const TensorInfo*> baseline_inputs_;  // By the tested one's name.
  compare::TestedLayers layers_;
  compare::BaselineLayers baseline_layers_{layers_};
  std::vector<Output> outputs_;
  int64_t samples_ = 0;
};

double ModelComparison::OutputSnr() const {
  double lowest = kInfinity;
  for (const OutputComparison& output : outputs) {
    lowest = std::min(lowest, output.snr.value_or(-kInfinity));
  }
  return lowest;
}

Comparer::Comparer(const Inferencer& tested, const Inferencer& baseline,
                   std::vector<std::string> outputs)
    : impl_(std::make_unique<Impl>(tested, baseline, std::move(outputs))) {}

Comparer::~Comparer() = default;

void Comparer::Add(const NamedTensors& inputs) { impl_->Add(inputs); }

ModelComparison Comparer::Result() const { return impl_->Result(); }

}  // namespace ridgeline
