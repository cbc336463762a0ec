// The complex numbers and quaternions of the "ridgeline" domain. docs/complex.md specifies them.
#include "ops/algebra.h"

#include "base/type_dispatch.h"
#include "formats/onnx/node_context.h"
#include "ops/complex_view.h"
#include "ops/elementwise.h"
#include "ops/fourier.h"
#include "ops/indexing.h"
#include "ops/parameters.h"
#include "ops/rearrange.h"
#include "ops/reduce.h"

namespace ridgeline::onnx {
namespace {

using enum Algebra::Kind;

// A node's operands as real tensors, and the way back to the form that they came in.
class Operands {
 public:
  Operands(NodeContext& node, int64_t dimension, size_t count)
      : node_(node), is_complex_(IsComplex(node.Input(0)->fact.type)) {
    for (size_t i = 0; i < count; ++i) {
      Value* x = node.Input(i);
      RIDGELINE_REQUIRE(
          IsComplex(x->fact.type) == (is_complex_ && dimension == 2), "input {} is {}, but {}", i,
          x->fact.ToString(),
          dimension == 2 ? "all must be complex, or all pairs" : "quaternions have real parts");
      parts.push_back(CheckedParts(node, PartsOf(node, x), dimension));
    }
  }

  Outputs Result(Value* y) const { return {is_complex_ ? node_.Add(ComplexView(), {y}) : y}; }

  // An axis of the first one's numbers, as an axis of its parts.
  int64_t Axis(int64_t axis) const { return NormalizeAxis(axis, parts[0]->fact.rank() - 1); }

  std::vector<Value*> parts;

 private:
  NodeContext& node_;
  bool is_complex_;
};

template <Algebra::Kind kKind, int64_t kDimension>
Outputs ImportFunction(NodeContext& node) {
  const Operands operands(node, kDimension, kKind == kMultiply || kKind == kDivide ? 2 : 1);
  Value* y = node.Add(Algebra(kKind, kDimension), operands.parts);
  return kKind == kMagnitude ? Outputs{y} : operands.Result(y);
}

template <Function kFunction, int64_t kDimension>
Outputs ImportByParts(NodeContext& node) {
  Operands operands(node, kDimension, 2);
  const DataType type = operands.parts[0]->fact.type;
  if (WidenedType(type, operands.parts[1]->fact.type) != type) {
    for (Value*& x : operands.parts) x = Cast(node, x, DataType::kI32);
  }
  return operands.Result(Apply(node, kFunction, operands.parts));
}

template <int64_t kDimension>
Outputs ImportSum(NodeContext& node) {
  const Operands operands(node, kDimension, 1);
  Value* x = operands.parts[0];
  RIDGELINE_REQUIRE(SizeOf(x->fact.type) >= 4 || IsFloat(x->fact.type),
                    "a sum of {} would overflow", NameOf(x->fact.type));
  const size_t rank = x->fact.rank() - 1;
  const Axes axes = NormalizeAxes(node.Get("axes", RowMajorOrder(rank)), rank);
  if (axes.empty()) return operands.Result(x);
  Value* sum = node.Add(Reduce(Reduce::Kind::kSum), {x, node.Integers(axes)});
  return operands.Result(node.Flag("keepdims", true) ? sum : RemoveAxes(node, sum, axes));
}

// As in NumPy, a vector is a row on the left and a column on the right.
template <int64_t kDimension>
Outputs ImportMatMul(NodeContext& node) {
  const Operands operands(node, kDimension, 2);
  std::vector<Value*> matrices;
  Axes added;
  for (Value* x : operands.parts) {
    RIDGELINE_REQUIRE(x->fact.rank() > 1, "it takes vectors and matrices, not single numbers");
    if (x->fact.rank() == 2) added.push_back(matrices.empty() ? -3 : -2);
    matrices.push_back(x->fact.rank() == 2 ? InsertAxes(node, x, {added.back()}) : x);
  }
  Value* y = AlgebraMatMul(node, matrices[0], matrices[1], kDimension);
  return operands.Result(added.empty() ? y : RemoveAxes(node, y, added));
}

Outputs ImportFft(NodeContext& node) {
  const Operands operands(node, 2, 1);
  std::vector inputs = {operands.parts[0],
                        node.Integers({operands.Axis(node.Get<int64_t>("axis", -1))})};
  if (const auto length = node.Find<int64_t>("length")) inputs.push_back(node.Integers({*length}));
  return operands.Result(node.Add(Fourier(node.Flag("inverse"), /*one_sided=*/false), inputs));
}

template <bool kToParts>
Outputs ImportView(NodeContext& node) {
  Value* x = node.Input(0);
  RIDGELINE_REQUIRE(IsComplex(x->fact.type) == kToParts, "it does not take {}", x->fact.ToString());
  return {kToParts ? PartsOf(node, x) : node.Add(ComplexView(), {x})};
}

constexpr std::string_view kDomain = "ridgeline";

constexpr Operator kOperators[] = {
    {"ComplexAbs", ImportFunction<kMagnitude, 2>, kDomain},
    {"ComplexAdd", ImportByParts<Function::kAdd, 2>, kDomain},
    {"ComplexConj", ImportFunction<kConjugate, 2>, kDomain},
    {"ComplexDiv", ImportFunction<kDivide, 2>, kDomain},
    {"ComplexExp", ImportFunction<kExp, 2>, kDomain},
    {"ComplexFFT", ImportFft, kDomain},
    {"ComplexFromParts", ImportView<false>, kDomain},
    {"ComplexMatMul", ImportMatMul<2>, kDomain},
    {"ComplexMul", ImportFunction<kMultiply, 2>, kDomain},
    {"ComplexSub", ImportByParts<Function::kSubtract, 2>, kDomain},
    {"ComplexSum", ImportSum<2>, kDomain},
    {"ComplexToParts", ImportView<true>, kDomain},
    {"QuaternionAbs", ImportFunction<kMagnitude, 4>, kDomain},
    {"QuaternionAdd", ImportByParts<Function::kAdd, 4>, kDomain},
    {"QuaternionConj", ImportFunction<kConjugate, 4>, kDomain},
    {"QuaternionDiv", ImportFunction<kDivide, 4>, kDomain},
    {"QuaternionExp", ImportFunction<kExp, 4>, kDomain},
    {"QuaternionMatMul", ImportMatMul<4>, kDomain},
    {"QuaternionMul", ImportFunction<kMultiply, 4>, kDomain},
    {"QuaternionSub", ImportByParts<Function::kSubtract, 4>, kDomain},
    {"QuaternionSum", ImportSum<4>, kDomain},
};

}  // namespace

std::span<const Operator> AlgebraOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
