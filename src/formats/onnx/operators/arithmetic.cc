// Elementwise arithmetic and mathematical functions.
#include "formats/onnx/operators/formula.h"

namespace ridgeline::onnx {
namespace {

using enum Function;

template <Function kFunction>
Outputs ImportVariadic(NodeContext& node) {
  Term result = InputTerm(node, 0);
  for (size_t index = 1; index < node.input_count(); ++index) {
    result = Call(kFunction, result, InputTerm(node, index));
  }
  return {result.value};
}

Term Mean(NodeContext& node, Term sum) {
  for (size_t index = 1; index < node.input_count(); ++index) {
    sum = sum + InputTerm(node, index).As(sum.type());
  }
  return sum / static_cast<double>(node.input_count());
}

// A formula, since before opset 13 it also takes integers.
Term Erf(NodeContext& /*node*/, Term x) { return Call(kErf, x); }

Term Reciprocal(NodeContext& /*node*/, Term x) { return x.Constant(1) / x; }

Outputs ImportMod(NodeContext& node) {
  return node.Flag("fmod") ? ImportFunction<kTruncateMod>(node) : ImportFunction<kFloorMod>(node);
}

// The result has the type of the base, whatever the exponent's is.
Outputs ImportPow(NodeContext& node) {
  const Term base = InputTerm(node, 0);
  const Term exponent = InputTerm(node, 1);
  DataType type = base.type();
  if (type != exponent.type()) {
    type = IsFloat(type) || IsFloat(exponent.type()) ? WorkingType(type) : DataType::kI64;
  }
  return {Call(kPow, base.As(type), exponent.As(type)).As(base.type()).value};
}

constexpr Operator kOperators[] = {
    {"Abs", ImportFunction<kAbs>},
    {"Acos", ImportFunction<kAcos>},
    {"Acosh", ImportFunction<kAcosh>},
    {"Add", ImportFunction<kAdd>},
    {"Asin", ImportFunction<kAsin>},
    {"Asinh", ImportFunction<kAsinh>},
    {"Atan", ImportFunction<kAtan>},
    {"Atanh", ImportFunction<kAtanh>},
    {"Ceil", ImportFunction<kCeil>},
    {"Cos", ImportFunction<kCos>},
    {"Cosh", ImportFunction<kCosh>},
    {"Div", ImportFunction<kDivide>},
    {"Erf", ImportFormula<Erf>},
    {"Exp", ImportFunction<kExp>},
    {"Expm1", ImportFunction<kExpm1>},
    {"Floor", ImportFunction<kFloor>},
    {"Log", ImportFunction<kLog>},
    {"Log1p", ImportFunction<kLog1p>},
    {"Max", ImportVariadic<kMax>},
    {"Mean", ImportFormula<Mean>},
    {"Min", ImportVariadic<kMin>},
    {"Mod", ImportMod},
    {"Mul", ImportFunction<kMultiply>},
    {"Neg", ImportFunction<kNegate>},
    {"Pow", ImportPow},
    {"Reciprocal", ImportFormula<Reciprocal>},
    {"Round", ImportFunction<kRound>},
    {"Sign", ImportFunction<kSign>},
    {"Sin", ImportFunction<kSin>},
    {"Sinh", ImportFunction<kSinh>},
    {"Sqrt", ImportFunction<kSqrt>},
    {"Sub", ImportFunction<kSubtract>},
    {"Sum", ImportVariadic<kAdd>},
    {"Tan", ImportFunction<kTan>},
};

}  // namespace

std::span<const Operator> ArithmeticOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
