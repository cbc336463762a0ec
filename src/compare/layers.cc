#include "compare/layers.h"

#include <iterator>
#include <utility>

namespace ridgeline::compare {
namespace {

// ONNX does not say which axis has the channels. What follows a convolution keeps them innermost.
Channels GuessChannels(const LayerTensor& layer, const NodePlacement& node) {
  const Tensor& tensor = layer.tensor;
  const bool innermost = tensor.rank() > 2 && tensor.shape()[1] > 1 && tensor.strides()[1] == 1;
  const bool spatial = (node.op == "conv" || node.op == "pool") && tensor.rank() > 2;
  return innermost || spatial ? Channels::kSecondAxis : Channels::kLastAxis;
}

}  // namespace

void StepLog::OnStep(size_t step, const NodePlacement& node, const Work& work) {
  Step& known = steps_[step];
  if (known.node.op.empty()) known.node = node;
  known.work += work;
  work_ += work;
}

void TestedLayers::OnStep(size_t step, const NodePlacement& node, const Work& work) {
  if (!steps_.contains(step)) entries_.insert(next_, {step});
  StepLog::OnStep(step, node, work);
}

void TestedLayers::OnTensor(const LayerTensor& layer) {
  if (layer.is_view) return;
  Step& step = steps_[layer.step];
  step.has_layer = true;
  auto found = by_name_.find(layer.name);
  if (found == by_name_.end()) {
    const auto added = entries_.insert(
        next_, {layer.step,
                {{std::string(layer.name), layer.tensor.type(), layer.tensor.shape()}},
                Agreement(GuessChannels(layer, step.node))});
    found = by_name_.emplace(added->result.name, added).first;
  }
  Entry& entry = *found->second;
  entry.held = CopyAsRows(layer.tensor, entry.agreement.channels(), allocator_);
  ++entry.pending;
  next_ = std::next(found->second);
}

void TestedLayers::StartSample(int64_t sample) {
  sample_ = sample;
  next_ = entries_.begin();
  for (Entry& entry : entries_) {
    entry.held = {};
    entry.pending = 0;
  }
}

void TestedLayers::Match(const LayerTensor& baseline, const NodePlacement& node) {
  const auto found = by_name_.find(baseline.name);
  if (found == by_name_.end()) return;
  Entry& entry = *found->second;
  if (--entry.pending != 0) return;
  entry.agreement.Add(std::exchange(entry.held, {}), baseline.tensor, sample_);
  entry.result.baseline_kernel = node.kernel;
}

Channels TestedLayers::ChannelsOf(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second->agreement.channels() : Channels::kLastAxis;
}

std::vector<LayerComparison> TestedLayers::Report() const {
  std::vector<LayerComparison> layers;
  for (const Entry& entry : entries_) {
    const Step& step = steps_.at(entry.step);
    if (entry.result.name.empty() && (step.has_layer || step.work.fixed_point_flops == 0)) continue;
    LayerComparison& layer = layers.emplace_back(entry.result);
    layer.node = step.node;
    layer.work = step.work;
    entry.agreement.Report(layer);
  }
  return layers;
}

}  // namespace ridgeline::compare
