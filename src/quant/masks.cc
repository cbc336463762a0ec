#include "quant/masks.h"

#include <algorithm>
#include <optional>

#include "ops/elementwise.h"
#include "ops/softmax.h"
#include "passes/channelwise.h"
#include "passes/patterns.h"

namespace ridgeline::quant {
namespace {

using ValueSet = std::unordered_set<const Value*>;

ValueSet FindActivations(const Graph& graph) {
  ValueSet activations;
  for (const Node& node : graph.nodes()) {
    const auto is_activation = [&](const Value* input) { return activations.contains(input); };
    if (IsHead(node.outputs[0]) || std::ranges::any_of(FloatOperands(node), is_activation)) {
      activations.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  return activations;
}

bool IsLayersBias(const Value* operand, const Value* x) {
  const std::optional<Channelwise> bias = Channelwise::Of(operand, x);
  return bias && std::ranges::min(bias->values) > kMaskLevel;
}

// If `value` is masked scores, returns the step and moves `value` to the scores.
std::optional<MaskStep> StepBack(const Dataflow& flow, const ValueSet& activations,
                                 const Value*& value) {
  for (const auto& [x, operand] : Applications(value, Function::kAdd)) {
    if (activations.contains(operand) || x->fact.is_constant() || !flow.IsOperand(operand) ||
        IsLayersBias(operand, x) || !x->fact.shape || x->fact.rank() < operand->fact.rank()) {
      continue;
    }
    value = x;
    return MaskStep{MaskStep::Kind::kAdd, operand};
  }
  if (!IsApplication(value, Function::kSelect)) return std::nullopt;
  const Value* condition = InputOf(value, 0);
  for (const size_t kept : {1, 2}) {
    const bool masks = InputOf(value, 3 - kept)->fact.KnownScalar().value_or(0) <= kMaskLevel;
    if (!masks || (!condition->fact.is_constant() && !flow.IsNamed(condition))) continue;
    value = InputOf(value, kept);
    return MaskStep{kept == 1 ? MaskStep::Kind::kKeepWhere : MaskStep::Kind::kMaskWhere, condition};
  }
  return std::nullopt;
}

void AddSources(const Value* mask, const ValueSet& activations, ValueSet& values) {
  for (std::vector<const Value*> pending = {mask}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    if (activations.contains(value) || !values.insert(value).second) continue;
    if (value->producer == nullptr) continue;
    for (const Value* input : FloatOperands(*value->producer)) pending.push_back(input);
  }
}

}  // namespace

Masks::Masks(const Dataflow& flow) : activations(FindActivations(flow.graph())) {
  for (const Node& node : flow.graph().nodes()) {
    const auto* softmax = node.op->As<Softmax>();
    if (softmax == nullptr || !node.inputs[0]->fact.shape) continue;
    MaskedScores masked{node.inputs[0]};
    const bool last_axis =
        softmax->axis == -1 || softmax->axis + 1 == std::ssize(masked.scores->fact.dims());
    while (last_axis && flow.SoleReader(masked.scores) != nullptr) {
      const Value* scores = masked.scores;
      const std::optional<MaskStep> step = StepBack(flow, activations, scores);
      if (!step || !flow.IsOperand(scores)) break;
      masked.nodes.push_back(masked.scores->producer);
      masked.steps.insert(masked.steps.begin(), *step);
      masked.scores = scores;
      AddSources(step->operand, activations, values);
    }
    applying.insert(masked.nodes.begin(), masked.nodes.end());
    by_softmax.emplace(&node, std::move(masked));
  }
}

}  // namespace ridgeline::quant
