// An op that only moves or picks elements goes before a Dequantize, and so works on the integers.
#include <algorithm>

#include "ops/concat.h"
#include "ops/gather.h"
#include "ops/integer_product.h"
#include "ops/pad.h"
#include "ops/pool.h"
#include "ops/quantize.h"
#include "ops/rearrange.h"
#include "ops/resize.h"
#include "ops/views.h"
#include "passes/channelwise.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ridgeline {
namespace {

using enum Quantize::Input;

// Along which the parameters vary, from the end, or 0. Nothing unless they are suitable constants.
std::optional<int64_t> ParameterAxis(const Value* real) {
  if (real->MadeBy<Dequantize>() == nullptr || !NarrowTypes::Contains(InputOf(real)->fact.type)) {
    return std::nullopt;
  }
  const auto scale = Channelwise::Of(InputOf(real, kScale), InputOf(real));
  const auto zero = Channelwise::Of(InputOf(real, kZeroPoint), InputOf(real));
  if (!scale || !zero || !scale->Matches(*zero) || std::ranges::min(scale->values) <= 0) {
    return std::nullopt;
  }
  if (scale->uniform() && zero->uniform()) {
    const bool scalars =
        InputOf(real, kScale)->fact.rank() + InputOf(real, kZeroPoint)->fact.rank() == 0;
    return scalars ? std::optional(0) : std::nullopt;
  }
  return std::min(scale->axis, zero->axis);
}

bool HaveSameScalars(const Value* a, const Value* b) {
  return ParameterAxis(b) == 0 && InputOf(a)->fact.type == InputOf(b)->fact.type &&
         std::ranges::all_of(std::array{kScale, kZeroPoint}, [&](size_t input) {
           return InputOf(a, input)->fact.KnownScalar() == InputOf(b, input)->fact.KnownScalar();
         });
}

// Whether the node's result has the same parameters, which vary along `axis`.
bool KeepsParameters(const Node& node, int64_t axis) {
  const Op& op = *node.op;
  const Fact& x = node.inputs[0]->fact;
  if (const auto* pool = op.As<Pool>()) {
    return pool->kind == Pool::Kind::kMax && (axis == 0 || -axis > std::ssize(pool->window.kernel));
  }
  if (const auto* gather = op.As<Gather>()) {
    return axis == 0 || (gather->axis >= 0 && gather->axis < std::ssize(x.dims()) + axis);
  }
  if (axis != 0) return false;
  if (const auto* resize = op.As<Resize>()) {
    return resize->mode == Resize::Mode::kNearest &&
           resize->coordinates != Resize::Coordinates::kCrop;
  }
  if (op.As<Pad>() != nullptr) return node.inputs[Pad::kFill]->fact.KnownScalar() == 0.0;
  if (op.As<Concat>() != nullptr) {
    return std::ranges::all_of(
        node.inputs, [&](const Value* input) { return HaveSameScalars(node.inputs[0], input); });
  }
  return op.As<ViewOp>() != nullptr && node.outputs[0]->fact.type == x.type;
}

Value* Sink(Value* value, Builder& builder) {
  const Node& node = *value->producer;
  const std::optional<int64_t> axis =
      node.inputs.empty() ? std::nullopt : ParameterAxis(node.inputs[0]);
  if (!axis) return nullptr;
  std::vector<Value*> operands = node.inputs[0]->producer->inputs;
  if (const auto* transpose = node.op->As<Transpose>(); transpose != nullptr && axis != 0) {
    for (Value*& operand : operands) {
      const Axes missing = RowMajorOrder(transpose->permutation.size() - operand->fact.rank());
      operand = builder.Add(*transpose, {InsertAxes(builder, operand, missing)});
    }
    return builder.Add(Dequantize(), operands);
  }
  if (!KeepsParameters(node, *axis)) return nullptr;
  std::vector<Value*> inputs = node.inputs;
  for (size_t i = 0; i < (node.op->As<Concat>() != nullptr ? inputs.size() : 1); ++i) {
    inputs[i] = InputOf(inputs[i]);
  }
  if (node.op->As<Pad>() != nullptr) inputs[Pad::kFill] = operands[kZeroPoint];
  operands[kX] = builder.AddNode(node.op, inputs).front();
  return builder.Add(Dequantize(), operands);
}

}  // namespace

void SinkDequantize(Graph& graph) { RewriteValues(graph, &Sink); }

}  // namespace ridgeline
