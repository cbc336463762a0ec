#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/half_arrays.h"
#include "base/type_dispatch.h"
#include "ops/attention.h"
#include "ops/bit_cast.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/softmax.h"
#include "passes/passes.h"

namespace ridgeline {
namespace {

bool IsHalf(const Value* value) { return HalfTypes::Contains(value->fact.type); }

Expression Widened(const Expression& narrow) {
  Expression wide;
  std::vector<int> places;
  for (const Instruction& step : narrow.instructions()) {
    const DataType type = HalfTypes::Contains(step.type) ? DataType::kF32 : step.type;
    std::vector<int> arguments(ArityOf(step.function));
    for (size_t i = 0; i < arguments.size(); ++i) arguments[i] = places[step.arguments[i]];
    places.push_back(step.function == Function::kInput      ? wide.Input(step.arguments[0], type)
                     : step.function == Function::kConstant ? wide.Constant(step.constant, type)
                     : step.function == Function::kCast     ? wide.Cast(arguments[0], type)
                                                            : wide.Apply(step.function, arguments));
  }
  return wide.Pruned(places.back());
}

std::shared_ptr<const Op> Widened(const std::shared_ptr<const Op>& op) {
  if (const auto* elementwise = op->As<Elementwise>()) {
    return std::make_shared<Elementwise>(Widened(elementwise->expression));
  }
  if (const auto* attention = op->As<Attention>()) {
    auto wide = std::make_shared<Attention>(*attention);
    wide->score = Widened(attention->score);
    return wide;
  }
  return op;
}

// Whether the model asks for this rounding. Other casts only end an operator's formula.
bool IsModelsRounding(const Value* value) {
  if (!IsHalf(value) || !IsApplication(value, Function::kCast)) return false;
  return std::ranges::any_of(value->producer->origin, [](const auto& source) {
    return source->op_type == "Cast" || source->op_type == "CastLike" ||
           source->op_type == "QuantizeLinear";
  });
}

// Each 16-bit result is computed as float32 and cast back. Later nodes read the float32 value, so
// the cast survives only if something needs the 16 bits.
class Widener {
 public:
  // A tensor's name goes to its float32 form, which is the one that survives.
  std::vector<Value*> Rewrite(const Node& node, Builder& builder) {
    std::vector<Value*> outputs = Widen(node, builder);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto found = unrounded_.find(outputs[i]);
      if (found == unrounded_.end()) continue;
      Value* wide = found->second;
      if (wide->producer != nullptr && wide->name.empty()) wide->name.swap(node.outputs[i]->name);
    }
    return outputs;
  }

 private:
  std::vector<Value*> Widen(const Node& node, Builder& builder) {
    if (std::ranges::none_of(node.inputs, IsHalf) && std::ranges::none_of(node.outputs, IsHalf)) {
      return {};
    }
    if (IsApplication(node.outputs[0], Function::kCast)) return WidenCast(node, builder);
    if (!Gains(node)) return {};
    std::vector<Value*> inputs = node.inputs;
    for (Value*& input : inputs) input = Wide(input, builder);
    std::vector<Value*> outputs = builder.AddNode(Widened(node.op), std::move(inputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i] = Narrow(outputs[i], node.outputs[i]->fact.type, builder);
    }
    return outputs;
  }

  // Arithmetic always gains. Moving data does only if it is float32 already, so that an embedding
  // table or a key-value cache stays small.
  bool Gains(const Node& node) const {
    const Op& op = *node.op;
    if (op.As<DynamicOp>() != nullptr || op.As<BitCast>() != nullptr) return false;
    if (op.As<Control>() != nullptr) return false;  // Its bodies have plans of their own.
    const auto* plain = op.As<PlainOp>();
    const bool is_view = op.As<ViewOp>() != nullptr;
    const bool moves =
        is_view || op.Use(0) == InputUse::kShapeOnly ||
        (plain != nullptr && plain->TakesHalves() && op.As<Elementwise>() == nullptr);
    if (!moves) return std::ranges::any_of(node.inputs, IsHalf);
    bool any_wide = is_view;
    for (const Value* input : node.inputs) {
      if (!IsHalf(input) || input->fact.is_constant()) continue;
      if (!unrounded_.contains(input)) return false;
      any_wide = true;
    }
    return any_wide;
  }

  std::vector<Value*> WidenCast(const Node& node, Builder& builder) {
    Value* x = node.inputs[0];
    Value* y = node.outputs[0];
    if (rounded_.contains(x) || (IsHalf(x) && !unrounded_.contains(x))) return {};
    if (IsHalf(x)) x = Wide(x, builder);
    if (!IsHalf(y)) return {Cast(builder, x, y->fact.type)};
    if (!IsModelsRounding(y)) {
      return {Narrow(Cast(builder, x, DataType::kF32), y->fact.type, builder)};
    }
    y = Cast(builder, x, y->fact.type);
    rounded_.insert(y);
    // Exports cast attention's probabilities back only because the next product needs that type.
    if (x->MadeBy<Softmax>() != nullptr && x->fact.type == DataType::kF32) unrounded_[y] = x;
    return {y};
  }

  Value* Wide(Value* x, Builder& builder) {
    if (!IsHalf(x)) return x;
    if (const auto found = unrounded_.find(x); found != unrounded_.end()) return found->second;
    Value*& wide = converted_[x];
    if (wide != nullptr) return wide;
    return wide = x->fact.is_constant() ? builder.Constant(WidenToFloat32(x->fact.constant))
                                        : Cast(builder, x, DataType::kF32);
  }

  Value* Narrow(Value* wide, DataType type, Builder& builder) {
    Value* narrow = Cast(builder, wide, type);
    if (narrow != wide) unrounded_[narrow] = wide;
    return narrow;
  }

  std::unordered_map<const Value*, Value*> unrounded_;  // The float32 that each was cast from.
  std::unordered_map<const Value*, Value*> converted_;  // Float32 copies of the others.
  std::unordered_set<const Value*> rounded_;            // By the model's own casts.
};

}  // namespace

void WidenHalves(Graph& graph) {
  Widener widener;
  graph.Rewrite([&](const Node& node, Builder& builder) { return widener.Rewrite(node, builder); });
}

}  // namespace ridgeline
