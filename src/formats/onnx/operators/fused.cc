// The com.microsoft operators that ONNX Runtime's optimisers make of several plain ones. They are
// taken apart here, and the passes fuse them as they would the originals.
#include <algorithm>
#include <string>
#include <vector>

#include "formats/onnx/operators/attention_builder.h"
#include "formats/onnx/operators/matrix.h"
#include "formats/onnx/operators/normalize.h"
#include "formats/onnx/registry.h"
#include "ops/gather.h"
#include "ops/rearrange.h"
#include "ops/reduce.h"

namespace ridgeline::onnx {
namespace {

using enum Function;

Term PlusOptionalInput(NodeContext& node, Term x, size_t index) {
  return node.OptionalInput(index) ? x + InputTerm(node, index).As(x.type()) : x;
}

template <Function kFunction>
Term BiasedGelu(NodeContext& node, Term x) {
  return Call(kFunction, PlusOptionalInput(node, x, 1));
}

Term QuickGelu(NodeContext& node, Term x) {
  const float alpha = node.Get("alpha", 1.702F);
  return alpha == 1 ? Call(kSilu, x) : x * Call(kSigmoid, x * alpha);
}

Term Clamp(Term x, double low, double high) {
  return Call(kMin, Call(kMax, x, x.Constant(low)), x.Constant(high));
}

Term Activate(const NodeContext& node, Term x, const std::vector<float>& parameters) {
  const auto name = node.Get<std::string>("activation", "");
  const auto parameter = [&](size_t index) {
    RIDGELINE_REQUIRE(index < parameters.size(), "the activation {} lacks a parameter", name);
    return parameters[index];
  };
  if (name.empty()) return x;
  if (name == "Relu") return Call(kMax, x, x.Constant(0));
  if (name == "Tanh") return Call(kTanh, x);
  if (name == "Sigmoid") return Call(kSigmoid, x);
  if (name == "LeakyRelu") return Select(x < 0, x * parameter(0), x);
  if (name == "Clip") return Clamp(x, parameter(0), parameter(1));
  if (name == "HardSigmoid") return Clamp(x * parameter(0) + parameter(1), 0, 1);
  if (name == "HardSwish") return x * Clamp(x * (1.0 / 6) + 0.5, 0, 1);
  if (name == "Softsign") return x / (Call(kAbs, x) + 1);
  if (name == "Elu") return Select(x < 0, (Call(kExp, x) + -1) * parameter(0), x);
  ThrowUnsupported("the activation '{}' is not supported", name);
}

Outputs ImportFusedConv(NodeContext& node) {
  const Term sum = PlusOptionalInput(node, {&node, ImportAs(node, "Conv").front()}, 3);
  return {Activate(node, sum, node.Get("activation_params", std::vector<float>())).value};
}

Outputs ImportFusedGemm(NodeContext& node) {
  const bool leaks = node.Get<std::string>("activation", "") == "LeakyRelu";
  const bool hard = node.Get<std::string>("activation", "") == "HardSigmoid";
  const float alpha = node.Get("activation_alpha", leaks ? 0.01F : hard ? 0.2F : 1.0F);
  return {Activate(node, {&node, ImportAs(node, "Gemm").front()},
                   {alpha, node.Get("activation_beta", 0.5F)})
              .value};
}

Outputs ImportFusedMatMul(NodeContext& node) {
  const auto operand = [&](size_t index, const std::string& letter) {
    Value* x = node.Input(index);
    if (node.Flag("transBatch" + letter)) {
      Axes order = RowMajorOrder(x->fact.rank());
      RIDGELINE_REQUIRE(order.size() >= 3, "transBatch{} needs 3 or more axes", letter);
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
      x = PermuteAxes(node, x, order);
    }
    return node.Flag("trans" + letter) && x->fact.rank() > 1 ? SwapAxes(node, x, -1, -2) : x;
  };
  Value* a = operand(0, "A");
  return {(Term{&node, Multiply(node, a, operand(1, "B"))} * node.Get("alpha", 1.0F)).value};
}

Norm LastAxisNorm(const NodeContext& node, bool centered) {
  return {1, node.Get("epsilon", 1e-12F), centered};
}

template <bool kCentered>
Outputs ImportSkipNormalization(NodeContext& node) {
  if (node.WantsOutput(1) || node.WantsOutput(2)) {
    ThrowUnsupported("the outputs mean and inv_std_var are not supported");
  }
  const Term x = InputTerm(node, 0);
  const Term biased = PlusOptionalInput(node, x.As(WorkingType(x.type())), kCentered ? 4 : 3);
  const Term sum = biased + InputTerm(node, 1).As(biased.type());
  Value* y = Normalize(node, LastAxisNorm(node, kCentered), sum.value, node.Input(2),
                       kCentered ? node.OptionalInput(3) : nullptr);
  return {Cast(node, y, x.type()), nullptr, nullptr, sum.As(x.type()).value};
}

Outputs ImportEmbedLayerNormalization(NodeContext& node) {
  const auto look_up = [&](size_t table, Value* ids) {
    return Term{&node, node.Add(Gather(0), {node.Input(table), Cast(node, ids, DataType::kI64)})};
  };
  Value* ids = node.Input(0);
  Value* positions = node.OptionalInput(8);
  Term sum = look_up(2, ids);
  sum = sum + look_up(3, positions ? positions : PositionsAlong(node, ids, 1).value);
  if (node.OptionalInput(1) || node.OptionalInput(4)) sum = sum + look_up(4, node.Input(1));
  Value* lengths = ExpandTo(node, node.Scalar(DataType::kI32, 0), SizeOfAxis(node, ids, 0));
  if (Value* mask = node.OptionalInput(7)) {
    Value* ones = Cast(node, ApplyScalar(node, kEqual, mask, 1), DataType::kF32);
    Value* counts = node.Add(Reduce(Reduce::Kind::kSum), {ones, node.Integers({1})});
    lengths = Cast(node, RemoveAxes(node, counts, {1}), DataType::kI32);
  }
  return {Normalize(node, LastAxisNorm(node, true), sum.value, node.Input(5), node.Input(6)),
          lengths, sum.value};
}

constexpr std::string_view kDomain = "com.microsoft";

constexpr Operator kOperators[] = {
    {"BiasGelu", ImportFormula<BiasedGelu<kGelu>>, kDomain},
    {"EmbedLayerNormalization", ImportEmbedLayerNormalization, kDomain},
    {"FastGelu", ImportFormula<BiasedGelu<kGeluTanh>>, kDomain},
    {"FusedConv", ImportFusedConv, kDomain},
    {"FusedGemm", ImportFusedGemm, kDomain},
    {"FusedMatMul", ImportFusedMatMul, kDomain},
    {"Gelu", ImportFunction<kGelu>, kDomain},
    {"QuickGelu", ImportFormula<QuickGelu>, kDomain},
    {"SkipLayerNormalization", ImportSkipNormalization<true>, kDomain},
    {"SkipSimplifiedLayerNormalization", ImportSkipNormalization<false>, kDomain},
};

}  // namespace

std::span<const Operator> FusedOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
