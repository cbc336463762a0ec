// Classification losses. Scores are [N, C, ...] and labels [N, ...].
#include <optional>
#include <string>

#include "formats/onnx/operators/formula.h"
#include "ops/gather.h"
#include "ops/gather_at.h"
#include "ops/rearrange.h"
#include "ops/reduce.h"
#include "ops/softmax.h"

namespace ridgeline::onnx {
namespace {

using enum Function;

Term Total(Term x) {
  Builder& builder = *x.builder;
  Value* flat = ReshapeTo(builder, x.value, CountOf(builder, x.value, 0, kToEnd));
  Value* sum = builder.Add(Reduce(Reduce::Kind::kSum), {flat, builder.Integers({0})});
  return {&builder, RemoveAxes(builder, sum, {0})};
}

Term Scores(NodeContext& node) {
  const Term x = InputTerm(node, 0);
  RIDGELINE_REQUIRE(IsFloat(x.type()), "it is not defined for {}", NameOf(x.type()));
  return x.As(WorkingType(x.type()));
}

// -weight[label] * log_chances[label], reduced. A mean divides by the sum of those weights.
Value* Loss(NodeContext& node, Term log_chances) {
  const auto reduction = node.Get<std::string>("reduction", "mean");
  RIDGELINE_REQUIRE(reduction == "none" || reduction == "sum" || reduction == "mean",
                    "reduction must be none, sum or mean, not '{}'", reduction);
  Term labels = InputTerm(node, 1).As(DataType::kI64);
  const std::optional<int64_t> ignore_index = node.Find<int64_t>("ignore_index");
  const Term ignored =
      ignore_index ? Call(kEqual, labels,
                          Term{&node, node.Constant(Tensor::From<int64_t>({}, {*ignore_index}))})
                   : labels < labels;
  labels = Select(ignored, labels.Constant(0), labels);
  Value* picked = node.Add(GatherAt({Addressing::Kind::kElements, 1}),
                           {log_chances.value, InsertAxes(node, labels.value, {1})});
  Term weights = log_chances.Constant(1);
  if (Value* given = node.OptionalInput(2)) {
    weights.value = node.Add(Gather(0), {Cast(node, given, weights.type()), labels.value});
  }
  const Term zero = weights.Constant(0);
  Term loss =
      Select(ignored, zero, Call(kNegate, Term{&node, RemoveAxes(node, picked, {1})}) * weights);
  if (reduction != "none") loss = Total(loss);
  if (reduction == "mean") loss = loss / Total(Select(ignored, zero, weights));
  return loss.As(node.Input(0)->fact.type).value;
}

Outputs ImportNegativeLogLikelihood(NodeContext& node) { return {Loss(node, Scores(node))}; }

Outputs ImportSoftmaxCrossEntropy(NodeContext& node) {
  const Term log_chances{&node, node.Add(LogSoftmax(1), {Scores(node).value})};
  return {Loss(node, log_chances), log_chances.As(node.Input(0)->fact.type).value};
}

constexpr Operator kOperators[] = {
    {"NegativeLogLikelihoodLoss", ImportNegativeLogLikelihood},
    {"SoftmaxCrossEntropyLoss", ImportSoftmaxCrossEntropy},
};

}  // namespace

std::span<const Operator> LossOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
