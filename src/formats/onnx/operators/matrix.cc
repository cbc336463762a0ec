// Matrix products.
#include "formats/onnx/operators/matrix.h"

#include <cmath>

#include "base/type_dispatch.h"
#include "formats/onnx/node_context.h"
#include "formats/onnx/operators/attention_builder.h"
#include "formats/onnx/operators/broadcast_operand.h"
#include "formats/onnx/operators/einsum.h"
#include "ops/determinant.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "ops/matmul.h"
#include "ops/rearrange.h"

namespace ridgeline::onnx {
namespace {

bool IsVector(const Value* x) { return x->fact.shape && x->fact.rank() == 1; }

// Multiply, where only a run tells whether an operand is a vector. Slices of the shapes come out
// empty for a vector, so no branch is needed, and constant weights stay as they are.
Value* MultiplyUnranked(Builder& builder, Value* a, Value* b, MatrixProduct product_of) {
  Value* left = a->fact.shape && !IsVector(a) ? a : ExpandTo(builder, a, builder.Integers({1, 1}));
  Value* right = b;
  if (!b->fact.shape || IsVector(b)) {
    Value* padded = Join(builder, {SizesOf(builder, b, -2, kToEnd), builder.Integers({1})}, 0);
    Value* matrix = SliceAxis(builder, padded, 0, 0, 2);
    right = ReshapeTo(builder, b, Join(builder, {SizesOf(builder, b, 0, -2), matrix}, 0));
  }
  Value* product = product_of(left, right);
  Value* rows = SizesOf(builder, a, -2, -1);
  Value* columns = SliceAxis(builder, SizesOf(builder, b, 1, kToEnd), 0, -1, kToEnd);
  return ReshapeTo(builder, product,
                   Join(builder, {SizesOf(builder, product, 0, -2), rows, columns}, 0));
}

Outputs ImportMatMul(NodeContext& node) { return {Multiply(node, node.Input(0), node.Input(1))}; }

Value* GemmOperand(Builder& builder, Value* x, bool any_rank, bool transposed) {
  if (any_rank) return transposed && x->fact.rank() != 1 ? SwapAxes(builder, x, -1, -2) : x;
  RIDGELINE_REQUIRE(!x->fact.shape || x->fact.rank() == 2, "input {} must be a matrix",
                    x->fact.ToString());
  return transposed ? PermuteAxes(builder, x, {1, 0}) : x;
}

Outputs ImportGemm(NodeContext& node) {
  Value* a = GemmOperand(node, node.Input(0), node.opset() >= 29, node.Flag("transA"));
  Value* b = GemmOperand(node, node.Input(1), false, node.Flag("transB"));
  const DataType type = a->fact.type;
  const float alpha = node.Get("alpha", 1.0F);
  const float beta = node.Get("beta", 1.0F);
  const bool whole = alpha == std::trunc(alpha) && beta == std::trunc(beta);
  const auto scale = [&](Value* x, float factor) {
    if (!IsFloat(type) && !whole) x = Cast(node, x, DataType::kF64);
    return factor == 1 ? x : ApplyScalar(node, Function::kMultiply, x, factor);
  };
  Value* y = scale(Multiply(node, a, b), alpha);
  if (Value* c = node.OptionalInput(2); c != nullptr && beta != 0) {
    y = Apply(node, Function::kAdd, {y, scale(BroadcastOperand("C", c, y), beta)});
  }
  return {Cast(node, y, type)};
}

// Every row meets every group, in one dense product from which the selections are gathered.
Outputs ImportGroupedMatMul(NodeContext& node) {
  Value* x = GemmOperand(node, node.Input(0), false, false);
  Value* weights = node.Input(1);
  RIDGELINE_REQUIRE(weights->fact.rank() == 3, "weights {} need 3 axes", weights->fact.ToString());
  Value* all =
      node.Add(MatMul(), {x, node.Flag("transB") ? SwapAxes(node, weights, 1, 2) : weights});
  if (Value* bias = node.OptionalInput(3)) {
    all = Apply(node, Function::kAdd, {all, InsertAxes(node, bias, {1})});
  }
  all = ReshapeTo(node, all, Join(node, {CountOf(node, all, 0, 2), SizeOfAxis(node, all, 2)}, 0));
  const Term starts = InputTerm(node, 2).As(DataType::kI64) * Term{&node, SizeOfAxis(node, x, 0)};
  const Term rows{&node, InsertAxes(node, PositionsAlong(node, x, 0).value, {1})};
  return {node.Add(Gather(0), {all, (starts + rows).value})};
}

Outputs ImportDet(NodeContext& node) { return {node.Add(Determinant(), {node.Input(0)})}; }

constexpr Operator kOperators[] = {
    {"Det", ImportDet},       {"Einsum", ImportEinsum},
    {"Gemm", ImportGemm},     {"GroupedMatMul", ImportGroupedMatMul},
    {"MatMul", ImportMatMul},
};

}  // namespace

Value* Multiply(Builder& builder, Value* a, Value* b) {
  return Multiply(builder, a, b, [&](Value* left, Value* right) {
    return builder.Add(MatMul(), {left, right});
  });
}

Value* Multiply(Builder& builder, Value* a, Value* b, MatrixProduct product_of) {
  if (!a->fact.shape || !b->fact.shape) return MultiplyUnranked(builder, a, b, product_of);
  Axes added;
  if (IsVector(a)) {
    a = InsertAxes(builder, a, {0});
    added.push_back(-2);
  }
  if (IsVector(b)) {
    b = InsertAxes(builder, b, {1});
    added.push_back(-1);
  }
  Value* product = product_of(a, b);
  return added.empty() ? product : RemoveAxes(builder, product, added);
}

std::span<const Operator> MatrixOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
