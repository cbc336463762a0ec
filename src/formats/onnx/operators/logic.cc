// Comparisons, selection, and logical and bitwise operators.
#include <limits>
#include <string>

#include "base/check.h"
#include "formats/onnx/operators/formula.h"

namespace ridgeline::onnx {
namespace {

using enum Function;

template <Function kFunction>
Outputs ImportSwapped(NodeContext& node) {
  return {Apply(node, kFunction, {node.Input(1), node.Input(0)})};
}

Outputs ImportBitShift(NodeContext& node) {
  const auto direction = node.Get<std::string>("direction");
  if (direction == "LEFT") return ImportFunction<kShiftLeft>(node);
  RIDGELINE_REQUIRE(direction == "RIGHT", "direction must be 'LEFT' or 'RIGHT', not '{}'",
                    direction);
  return ImportFunction<kShiftRight>(node);
}

Outputs ImportIsInf(NodeContext& node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Term x = InputTerm(node, 0);
  RIDGELINE_REQUIRE(IsFloat(x.type()), "it is not defined for {}", NameOf(x.type()));
  const bool negative = node.Flag("detect_negative", true);
  const bool positive = node.Flag("detect_positive", true);
  if (!negative && !positive) return {(x < -kInfinity).value};
  const Term tested = negative && positive ? Call(kAbs, x) : x;
  return {Call(kEqual, tested, x.Constant(positive ? kInfinity : -kInfinity)).value};
}

constexpr Operator kOperators[] = {
    {"And", ImportFunction<kAnd>},
    {"BitShift", ImportBitShift},
    {"BitwiseAnd", ImportFunction<kAnd>},
    {"BitwiseNot", ImportFunction<kNot>},
    {"BitwiseOr", ImportFunction<kOr>},
    {"BitwiseXor", ImportFunction<kXor>},
    {"Equal", ImportFunction<kEqual>},
    {"Greater", ImportSwapped<kLess>},
    {"GreaterOrEqual", ImportSwapped<kLessEqual>},
    {"IsInf", ImportIsInf},
    {"IsNaN", ImportFunction<kIsNan>},
    {"Less", ImportFunction<kLess>},
    {"LessOrEqual", ImportFunction<kLessEqual>},
    {"Not", ImportFunction<kNot>},
    {"Or", ImportFunction<kOr>},
    {"Where", ImportFunction<kSelect>},
    {"Xor", ImportFunction<kXor>},
};

}  // namespace

std::span<const Operator> LogicOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
