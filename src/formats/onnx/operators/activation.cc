// Activation functions. All of them keep NaN, except where ONNX defines otherwise.
#include <optional>
#include <string>

#include "base/check.h"
#include "formats/onnx/operators/activation.h"

namespace ridgeline::onnx {
namespace {

using enum Function;

using activation::AtLeast;
using activation::BelowZero;
using activation::ExpMinusOne;

Outputs ImportRelu(NodeContext& node) { return {AtLeast(InputTerm(node, 0), 0).value}; }

Value* ClipBound(NodeContext& node, std::string_view name, size_t index) {
  if (node.opset() >= 11) return node.OptionalInput(index);
  const std::optional<float> bound = node.Find<float>(name);
  return bound ? node.Scalar(node.Input(0)->fact.type, *bound) : nullptr;
}

Outputs ImportClip(NodeContext& node) {
  Value* x = node.Input(0);
  if (Value* low = ClipBound(node, "min", 1)) x = Apply(node, kMax, {x, low});
  if (Value* high = ClipBound(node, "max", 2)) x = Apply(node, kMin, {x, high});
  return {x};
}

Outputs ImportPRelu(NodeContext& node) {
  const Term x = InputTerm(node, 0);
  return {BelowZero(x, x * InputTerm(node, 1)).value};
}

Term LeakyRelu(NodeContext& node, Term x) {
  return activation::LeakyRelu(x, node.Get("alpha", 0.01F));
}

Term ThresholdedRelu(NodeContext& node, Term x) {
  return activation::ThresholdedRelu(x, node.Get("alpha", 1.0F));
}

Term Elu(NodeContext& node, Term x) { return activation::Elu(x, node.Get("alpha", 1.0F)); }

Term Celu(NodeContext& node, Term x) {
  const float alpha = node.Get("alpha", 1.0F);
  return BelowZero(x, ExpMinusOne(x / alpha) * alpha);
}

Term Selu(NodeContext& node, Term x) {
  return activation::Elu(x, node.Get("alpha", 1.6732632F)) * node.Get("gamma", 1.050701F);
}

Term HardSigmoid(NodeContext& node, Term x) {
  return activation::HardSigmoid(x, node.Get("alpha", 0.2F), node.Get("beta", 0.5F));
}

Term HardSwish(NodeContext& /*node*/, Term x) {
  return x * activation::HardSigmoid(x, 1.0 / 6, 0.5);
}

Term Softplus(NodeContext& /*node*/, Term x) { return activation::Softplus(x); }

Term Softsign(NodeContext& /*node*/, Term x) { return activation::Softsign(x); }

Term Mish(NodeContext& node, Term x) { return x * Call(kTanh, Softplus(node, x)); }

Term Swish(NodeContext& node, Term x) {
  const float alpha = node.Get("alpha", 1.0F);
  return alpha == 1 ? Call(kSilu, x) : x * Call(kSigmoid, x * alpha);
}

Term Gelu(NodeContext& node, Term x) {
  const auto form = node.Get<std::string>("approximate", "none");
  RIDGELINE_REQUIRE(form == "none" || form == "tanh",
                    "approximate must be 'none' or 'tanh', not '{}'", form);
  return Call(form == "tanh" ? kGeluTanh : kGelu, x);
}

template <Term (*kActivation)(NodeContext&, Term)>
Term Gated(NodeContext& node, Term gate) {
  const Term activated = kActivation(node, gate);
  return activated * InputTerm(node, 1).As(gate.type());
}

Term Shrink(NodeContext& node, Term x) {
  const float bias = node.Get("bias", 0.0F);
  const float threshold = node.Get("lambd", 0.5F);
  const Term above = x + -bias;
  const Term otherwise = Select(x > threshold, above, x.Constant(0));
  const Term below = x + bias;
  return Select(x < -threshold, below, otherwise);
}

constexpr Operator kOperators[] = {
    {"Celu", ImportFormula<Celu>},
    {"Clip", ImportClip},
    {"Elu", ImportFormula<Elu>},
    {"GeGLU", ImportFormula<Gated<Gelu>>},
    {"Gelu", ImportFormula<Gelu>},
    {"HardSigmoid", ImportFormula<HardSigmoid>},
    {"HardSwish", ImportFormula<HardSwish>},
    {"LeakyRelu", ImportFormula<LeakyRelu>},
    {"Mish", ImportFormula<Mish>},
    {"PRelu", ImportPRelu},
    {"Relu", ImportRelu},
    {"Selu", ImportFormula<Selu>},
    {"Shrink", ImportFormula<Shrink>},
    {"Sigmoid", ImportFunction<kSigmoid>},
    {"Softplus", ImportFormula<Softplus>},
    {"Softsign", ImportFormula<Softsign>},
    {"SwiGLU", ImportFormula<Gated<Swish>>},
    {"Swish", ImportFormula<Swish>},
    {"Tanh", ImportFunction<kTanh>},
    {"ThresholdedRelu", ImportFormula<ThresholdedRelu>},
};

}  // namespace

std::span<const Operator> ActivationOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
