#include "passes/patterns.h"

#include <algorithm>
#include <utility>

#include "ops/block_matmul.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/integer_product.h"
#include "ops/matmul.h"
#include "ops/norm.h"
#include "ops/transposed_conv.h"
#include "ops/views.h"

namespace ridgeline {

void RewriteValues(Graph& graph, FunctionRef<Value*(Value* value, Builder& builder)> rule) {
  graph.Rewrite([&](const Node& node, Builder& builder) -> std::vector<Value*> {
    Value* replacement = node.outputs.size() == 1 ? rule(node.outputs[0], builder) : nullptr;
    if (replacement == nullptr) return {};
    return {replacement};
  });
}

bool HaveSameShape(const Value* a, const Value* b) {
  return a->fact.shape && a->fact.shape == b->fact.shape;
}

bool IsScalarFor(const Value* operand, const Value* x) {
  const std::optional<Dims>& shape = operand->fact.shape;
  return shape && shape->size() <= (x->fact.shape ? x->fact.rank() : 0) &&
         std::ranges::all_of(*shape, [](const Dim& size) { return size == 1; });
}

std::optional<double> ScalarFor(const Value* operand, const Value* x) {
  return IsScalarFor(operand, x) ? operand->fact.KnownScalar() : std::nullopt;
}

bool IsRepeatedIn(const Value* part, const Value* whole) {
  if (!part->fact.shape || !whole->fact.shape) return false;
  const Dims& small = part->fact.dims();
  const Dims& large = whole->fact.dims();
  for (size_t back = 1; back <= large.size(); ++back) {
    const bool single = back > small.size() || small[small.size() - back] == 1;
    if (single && large[large.size() - back] != 1) return true;
  }
  return false;
}

std::vector<Application> Applications(const Value* value, Function function) {
  if (!IsApplication(value, function)) return {};
  std::vector<Application> readings = {{InputOf(value, 0), InputOf(value, 1)}};
  if (function == Function::kAdd || function == Function::kMultiply) {
    readings.push_back({InputOf(value, 1), InputOf(value, 0)});
  }
  return readings;
}

std::optional<Application> WithConstant(const Value* value, Function function) {
  for (const Application& reading : Applications(value, function)) {
    if (reading.operand->fact.is_constant()) return reading;
  }
  return std::nullopt;
}

bool IsHead(const Value* value) {
  return value->MadeBy<MatMul>() != nullptr || value->MadeBy<Conv>() != nullptr ||
         value->MadeBy<TransposedConv>() != nullptr || value->MadeBy<Norm>() != nullptr ||
         value->MadeBy<IntegerProduct>() != nullptr || value->MadeBy<BlockMatMul>() != nullptr;
}

bool SwapsLastAxes(const Value* value) {
  const auto* transpose = value->MadeBy<Transpose>();
  if (transpose == nullptr || transpose->permutation.size() < 2) return false;
  const size_t rank = transpose->permutation.size();
  return transpose->permutation == OrderWithInnermost(rank, static_cast<int64_t>(rank) - 2);
}

Value* RepeatView(Builder& builder, const Value* view, Value* x) {
  std::vector<Value*> inputs = view->producer->inputs;
  inputs[0] = x;
  return builder.AddNode(view->producer->op, std::move(inputs)).front();
}

}  // namespace ridgeline
