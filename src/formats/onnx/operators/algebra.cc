// The complex numbers of the "ridgeline" domain.
#include "ops/algebra.h"

#include "formats/onnx/node_context.h"

namespace ridgeline::onnx {
namespace {

using enum Algebra::Kind;

template <Algebra::Kind kKind, int64_t kDimension>
Outputs ImportFunction(NodeContext& node) {
  return {node.Add(Algebra(kKind, kDimension), node.Inputs())};
}

template <int64_t kDimension>
Outputs ImportMatMul(NodeContext& node) {
  return {AlgebraMatMul(node, node.Input(0), node.Input(1), kDimension)};
}

constexpr std::string_view kDomain = "ridgeline";

constexpr Operator kOperators[] = {
    {"ComplexAbs", ImportFunction<kMagnitude, 2>, kDomain},
    {"ComplexConj", ImportFunction<kConjugate, 2>, kDomain},
    {"ComplexDiv", ImportFunction<kDivide, 2>, kDomain},
    {"ComplexExp", ImportFunction<kExp, 2>, kDomain},
    {"ComplexMatMul", ImportMatMul<2>, kDomain},
    {"ComplexMul", ImportFunction<kMultiply, 2>, kDomain},
};

}  // namespace

std::span<const Operator> AlgebraOperators() { return kOperators; }

}  // namespace ridgeline::onnx
