#include "quant/scheme.h"

#include <algorithm>
#include <cmath>

#include "ops/algebra.h"
#include "ops/conv.h"
#include "ops/pool.h"

namespace ridgeline::quant {
namespace {

using Kind = Layer::Kind;

constexpr double kGreatest = 32767;
// Two vectors of this Euclidean norm have a product that just fits an int32.
constexpr double kLargestNorm = 46340;

bool IsDepthwise(const Layer& layer) {
  return layer.kind == Kind::kConv && layer.weights.shape()[1] == 1 &&
         layer.head->op->As<Conv>()->groups == layer.weights.shape()[0];
}

// The Euclidean norms of the vectors that a product takes from one input.
struct RowNorms {
  RowNorms(const Layer& layer, const Statistics& input) {
    const auto* conv = layer.head->op->As<Conv>();
    const double taps =
        conv != nullptr ? static_cast<double>(ElementCount(conv->window.kernel)) : 1;
    const double groups = conv != nullptr ? static_cast<double>(conv->groups) : 1;
    const double mean = input.RowSquares();
    usual = std::sqrt(taps * mean / groups);
    peak = 1.1 * std::sqrt(taps * input.PeakRowSquares() / std::sqrt(groups));
  }

  double usual;
  double peak;
};

}  // namespace

Calibration PrepareCalibration(const std::vector<Layer>& layers) {
  Calibration calibration;
  const auto add = [&](const Value* value, int64_t axis) {
    calibration.try_emplace(value, value->fact, axis);
  };
  for (const Layer& layer : layers) {
    for (size_t i = 0; layer.is_product() && i < layer.inputs.size(); ++i) {
      add(layer.inputs[i], layer.DepthAxis(i));
    }
  }
  for (const Layer& layer : layers) add(layer.output, layer.axis);
  for (const Layer& layer : layers) {
    for (const Value* operand : layer.Operands()) add(operand, 0);
    for (const MaskStep& step : layer.masks) {
      if (step.kind == MaskStep::Kind::kAdd) add(step.operand, 0);
    }
  }
  for (auto& [value, statistics] : calibration) {
    if (value->fact.is_constant()) statistics.Add(value->fact.constant.Copy());
  }
  return calibration;
}

Scheme::Scheme(const std::vector<Layer>& layers, const Widths& widths,
               const Calibration& calibration, const QuantizeOptions& options)
    : layers(layers), widths(widths), calibration(calibration), options(options) {
  for (size_t index = 0; index < layers.size(); ++index) {
    if (!widths[index]) continue;
    for (const Value* operand : layers[index].Operands()) JoinSources(operand);
    AddMember(layers[index].output);
  }
  for (size_t index = 0; index < layers.size(); ++index) {
    if (!widths[index]) continue;
    families_[Root(layers[index].output)].producers.push_back(index);
    const std::vector<const Value*> operands = layers[index].Operands();
    for (size_t i = 0; i < operands.size(); ++i) {
      families_[Root(operands[i])].uses.push_back({index, i, operands[i]});
    }
  }
  // Width spreads backwards, so this seldom takes more than two sweeps.
  for (bool changed = true; std::exchange(changed, false);) {
    for (auto family = families_.rbegin(); family != families_.rend(); ++family) {
      const bool wide =
          family->uses.empty() || IsProbabilities(*family) ||
          std::ranges::any_of(family->uses, [&](const Use& use) { return Needs16Bits(use); });
      if (wide && std::exchange(family->format.bits, 16) != 16) changed = true;
    }
  }
  for (Family& family : families_) {
    if (!family.uses.empty() || !family.producers.empty()) ChooseFormat(family);
  }
}

size_t Scheme::Root(const Value* value) const {
  size_t index = members_.at(value);
  while (families_[index].parent != index) index = families_[index].parent;
  return index;
}

bool Scheme::AddMember(const Value* value) {
  const bool is_new = members_.emplace(value, families_.size()).second;
  if (is_new) families_.push_back({families_.size()});
  return is_new;
}

void Scheme::JoinSources(const Value* operand) {
  std::vector<const Value*> pending;
  if (AddMember(operand)) pending.push_back(operand);
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value->producer == nullptr || !OnlyMoves(*value->producer)) continue;
    for (const Value* source : FloatOperands(*value->producer)) {
      if (source->fact.is_constant()) continue;
      if (AddMember(source)) pending.push_back(source);
      const size_t roots[] = {Root(source), Root(value)};
      const auto [kept, joined] = std::ranges::minmax(roots);
      families_[joined].parent = kept;
      families_[kept].keeps_channels &=
          families_[joined].keeps_channels && value->producer->op->As<Pool>() != nullptr;
    }
  }
}

bool Scheme::IsProbabilities(const Family& family) const {
  return family.producers.size() == 1 && layers[family.producers[0]].kind == Kind::kSoftmax;
}

bool Scheme::Needs16Bits(const Use& use) const {
  const Layer& layer = layers[use.layer];
  if (widths[use.layer]->activations == 16) return true;
  if (layer.kind == Kind::kAdd || use.operand == layer.inputs.size()) {
    return Stored(layer.output).bits == 16;
  }
  return layer.kind == Kind::kNorm || layer.kind == Kind::kSoftmax || layer.kind == Kind::kTable;
}

// Whether the layer can take a step for each index of `axis` into its weights or its multipliers.
bool Scheme::TakesChannels(const Use& use, int64_t axis) const {
  const Layer& layer = layers[use.layer];
  if (layer.is_product() && use.operand < layer.inputs.size()) {
    return layer.weights.defined() && layer.DepthAxis(0) == axis;
  }
  if (layer.head->op->As<Algebra>() != nullptr) return false;  // It mixes the last axis.
  return layer.axis == axis &&
         use.value->fact.dims().end()[axis] == layer.output->fact.dims().end()[axis];
}

bool Scheme::IsByChannel(const Family& family) const {
  if (!options.equalize || !family.keeps_channels || family.producers.size() != 1) return false;
  const Layer& producer = layers[family.producers[0]];
  const int64_t axis = calibration.at(producer.output).peaks().axis;
  const bool pooled_apart = std::ranges::all_of(family.uses, [&](const Use& use) {
    return use.value == producer.output || axis == 1 - std::ssize(use.value->fact.dims());
  });
  // Any other bound would be another integer in each channel.
  const auto is_common = [](double bound) { return bound == 0 || std::isinf(bound); };
  return axis != 0 && axis == producer.axis && pooled_apart && is_common(producer.low) &&
         is_common(producer.high) &&
         std::ranges::all_of(family.uses, [&](const Use& use) { return TakesChannels(use, axis); });
}

// What one reader asks of a 16-bit format.
double Scheme::LeastStep(const Use& use) const {
  const Layer& layer = layers[use.layer];
  const Statistics& input = calibration.at(use.value);
  if (layer.kind == Kind::kSoftmax) {
    // The range must also hold a bias, and a distance from the peak at which a score counts for 0.
    double range = 32 + 2 * input.UnmaskedPeak();
    for (const MaskStep& step : layer.masks) {
      if (step.kind == MaskStep::Kind::kAdd)
        range += 2 * calibration.at(step.operand).UnmaskedPeak();
    }
    return range / kGreatest;
  }
  const LayerBits bits = *widths[use.layer];
  if (!layer.is_product() || use.operand >= layer.inputs.size() || IsDepthwise(layer) ||
      std::min(bits.activations, layer.weights.defined() ? bits.weights : 16) < 16 ||
      input.axis() != layer.DepthAxis(use.operand)) {
    return 0;
  }
  // Usual rows get as many bits as the weights, which leave room for the largest rows.
  const RowNorms norms(layer, input);
  return (layer.weights.defined() ? std::sqrt(norms.peak * norms.usual) : norms.peak) /
         kLargestNorm;
}

void Scheme::ChooseFormat(Family& family) const {
  std::vector<const Statistics*> tensors;
  const auto add = [&](const Value* value) {
    const Statistics* tensor = &calibration.at(value);
    if (std::ranges::count(tensors, tensor) == 0) tensors.push_back(tensor);
  };
  for (const size_t producer : family.producers) add(layers[producer].output);
  for (const Use& use : family.uses) add(use.value);
  if (family.format.bits == 8) {
    const bool by_channel = IsByChannel(family);
    tensors.resize(by_channel ? 1 : tensors.size());
    family.format = ByteFormat(tensors, by_channel, options);
    return;
  }
  double step = 0;
  for (const Use& use : family.uses) step = std::max(step, LeastStep(use));
  const bool are_scores =
      !family.uses.empty() && std::ranges::all_of(family.uses, [&](const Use& use) {
        return layers[use.layer].kind == Kind::kSoftmax;
      });
  for (const Statistics* tensor : are_scores ? std::vector<const Statistics*>() : tensors) {
    step = std::max(step, tensor->SafeRange() / kGreatest);
  }
  if (step == 0) step = 1 / kGreatest;
  const bool is_softmax =
      IsProbabilities(family) && std::ranges::all_of(tensors, [](const Statistics* x) {
        return x->least >= 0 && x->greatest <= 1;
      });
  family.format.step = {{is_softmax ? 0x1p-15 : AllowedStep(step, options)}};
}

std::optional<Format> Scheme::Narrowed(size_t layer, size_t input) const {
  const Layer& product = layers[layer];
  const Family& family = families_[Root(product.inputs[input])];
  // Attention spreads its weights too thinly for 8 bits.
  if (widths[layer]->activations == 16 || family.format.bits == 8 ||
      (IsProbabilities(family) && !product.weights.defined())) {
    return std::nullopt;
  }
  const Statistics* tensor = &calibration.at(product.inputs[input]);
  const bool by_channel =
      options.equalize && product.weights.defined() && tensor->peaks().axis == product.DepthAxis(0);
  return ByteFormat({&tensor, 1}, by_channel, options);
}

double Scheme::WeightNormLimit(size_t layer) const {
  const Layer& product = layers[layer];
  if (!product.is_product() || widths[layer]->activations < 16) return HUGE_VAL;
  if (IsDepthwise(product)) {
    const int64_t taps = product.weights.size() / product.weights.shape()[0];
    return 65000 / std::sqrt(taps) - std::sqrt(taps) / 2;
  }
  const Statistics& input = calibration.at(product.inputs[0]);
  if (widths[layer]->weights < 16 || input.axis() != product.DepthAxis(0)) return HUGE_VAL;
  return 0.95 * 0x1p31 * Stored(product.inputs[0]).step[0] / RowNorms(product, input).peak;
}

}  // namespace ridgeline::quant
