#include "passes/rounding.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/type_dispatch.h"
#include "ops/elementwise.h"
#include "ops/evaluate.h"
#include "ops/quantize.h"
#include "passes/patterns.h"

namespace ridgeline {
namespace {

bool Jumps(const Instruction& instruction) {
  switch (instruction.function) {
    case Function::kSign:
    case Function::kFloor:
    case Function::kCeil:
    case Function::kRound:
    case Function::kFloorMod:
    case Function::kTruncateMod:
    case Function::kEqual:
    case Function::kLess:
    case Function::kLessEqual:
      return true;
    default:
      return instruction.function == Function::kCast && !IsFloat(instruction.type);
  }
}

}  // namespace

Tensor Combine(Function function, const Tensor& a, const Tensor& b) {
  Expression expression;
  const int arguments[] = {expression.Input(0, a.type()), expression.Input(1, b.type())};
  expression.Apply(function, arguments);
  const Tensor inputs[] = {a, b};
  return Evaluate(Elementwise(std::move(expression)), inputs).front();
}

bool IsModerateConstant(const Value* value) {
  if (!value->fact.is_constant() || !FloatTypes::Contains(value->fact.type)) return false;
  const Tensor dense = value->fact.constant.Contiguous();
  return Dispatch(FloatTypes(), dense.type(), [&]<class T>() {
    return std::ranges::all_of(std::span(dense.data<T>(), dense.size()), [](T element) {
      return element == 0 || (std::abs(element) >= 0x1p-60 && std::abs(element) <= 0x1p16);
    });
  });
}

std::unordered_set<const Value*> RoundingSensitiveValues(const Graph& graph) {
  std::unordered_set<const Value*> sensitive;
  for (auto place = graph.nodes().rbegin(); place != graph.nodes().rend(); ++place) {
    const Node& node = *place;
    const auto* elementwise = node.op->As<Elementwise>();
    const bool jumps = elementwise != nullptr
                           ? std::ranges::any_of(elementwise->expression.instructions(), Jumps)
                           : node.op->As<Quantize>() != nullptr;
    // Long sums have no exact result to keep.
    const bool passes_on = std::ranges::any_of(node.outputs, [&](const Value* output) {
      return sensitive.contains(output) && !IsHead(output) && output->MadeBy<FusedOp>() == nullptr;
    });
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const InputUse use = node.op->Use(i);
      if (use == InputUse::kParameters || (use == InputUse::kData && (jumps || passes_on))) {
        sensitive.insert(node.inputs[i]);
      }
    }
  }
  return sensitive;
}

}  // namespace ridgeline
