#include "ops/quantize.h"

#include <array>

#include "ops/elementwise.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

using enum Function;
using enum Quantize::Input;

constexpr DataType kFloat = DataType::kF32;

Elementwise Quantizing(DataType type) {
  Expression formula;
  const int ratio =
      formula.Apply(kDivide, std::array{formula.Input(kX, kFloat), formula.Input(kScale, kFloat)});
  const int whole = formula.Apply(kRound, std::array{ratio});
  const int zero = formula.Cast(formula.Input(kZeroPoint, type), kFloat);
  formula.Cast(formula.Apply(kAdd, std::array{whole, zero}), type);
  return Elementwise(formula);
}

}  // namespace

std::vector<Fact> Quantize::Infer(Facts inputs) const {
  RequireInputCount(inputs, 3, 3);
  return Quantizing(inputs[kZeroPoint]->type).Infer(inputs);
}

std::vector<Value*> Quantize::Decompose(Builder& builder, std::span<Value* const> inputs) const {
  return {builder.Add(Quantizing(inputs[kZeroPoint]->fact.type), {inputs.begin(), inputs.end()})};
}

std::vector<Fact> Dequantize::Infer(Facts inputs) const {
  RequireInputCount(inputs, 3, 3);
  RequireType(*inputs[kScale], kFloat, "the scale");
  RequireType(*inputs[kZeroPoint], inputs[kX]->type, "the zero point");
  Expression scale;
  scale.Input(kScale, kFloat);
  return Elementwise(scale).Infer(inputs);
}

std::vector<Value*> Dequantize::Decompose(Builder& builder, std::span<Value* const> inputs) const {
  Value* x = Cast(builder, inputs[kX], kFloat);
  if (inputs[kZeroPoint]->fact.KnownScalar() != 0.0) {
    x = Apply(builder, kSubtract, {x, Cast(builder, inputs[kZeroPoint], kFloat)});
  }
  return {Apply(builder, kMultiply, {x, inputs[kScale]})};
}

}  // namespace ridgeline
