// Operators that draw random values. Each is a formula of uniform draws.
#include "ops/random.h"

#include <bit>
#include <numbers>
#include <optional>

#include "formats/onnx/operators/formula.h"
#include "ops/choose.h"
#include "ops/cumulative.h"
#include "ops/rearrange.h"
#include "ops/reduce.h"

namespace ridgeline::onnx {
namespace {

using enum Function;

// `Seed` is the type of the node's attribute.
template <class Seed = float>
Term Draw(NodeContext& node, DataType type, Value* shape, uint64_t stream = 0) {
  std::optional<uint64_t> seed;
  if (const auto given = node.Find<Seed>("seed")) {
    if constexpr (std::is_integral_v<Seed>) {
      seed = *given;
    } else {
      seed = std::bit_cast<uint32_t>(*given);
    }
  }
  const auto op = std::make_shared<const Random>(WorkingType(type), seed, stream);
  return {&node, node.AddNode(op, {shape}).front()};
}

DataType ResultType(const NodeContext& node, DataType fallback) {
  const std::optional<int64_t> type = node.Find<int64_t>("dtype");
  return type ? ToDataType(*type) : fallback;
}

Term Uniform(NodeContext& node, DataType type, Value* shape) {
  const double low = node.Get("low", 0.0F);
  return Draw(node, type, shape) * (node.Get("high", 1.0F) - low) + low;
}

// The Box-Muller transform: sqrt(-2 log(1 - u)) cos(2 pi v).
Term Normal(NodeContext& node, DataType type, Value* shape) {
  const Term radius = Call(kSqrt, Call(kLog, Draw(node, type, shape) * -1 + 1) * -2);
  const Term angle = Draw(node, type, shape, 1) * (2 * std::numbers::pi);
  return radius * Call(kCos, angle) * node.Get("scale", 1.0F) + node.Get("mean", 0.0F);
}

template <Term (*kDistribution)(NodeContext&, DataType, Value*), bool kLike>
Outputs ImportDistribution(NodeContext& node) {
  const DataType type = ResultType(node, kLike ? node.Input(0)->fact.type : DataType::kF32);
  RIDGELINE_REQUIRE(IsFloat(type), "it draws floats, not {}", NameOf(type));
  Value* shape =
      kLike ? SizesOf(node, node.Input(0)) : node.Integers(node.Get<std::vector<int64_t>>("shape"));
  return {kDistribution(node, type, shape).As(type).value};
}

Outputs ImportBernoulli(NodeContext& node) {
  const Term chance = InputTerm(node, 0);
  const Term draw = Draw(node, chance.type(), SizesOf(node, chance.value));
  return {(draw < chance.As(draw.type())).As(ResultType(node, chance.type())).value};
}

Outputs ImportMultinomial(NodeContext& node) {
  const DataType type = ResultType(node, DataType::kI32);
  const auto samples = node.Get<int64_t>("sample_size", 1);
  RIDGELINE_REQUIRE(type == DataType::kI32 || type == DataType::kI64,
                    "dtype must be int32 or int64, not {}", NameOf(type));
  RIDGELINE_REQUIRE(samples >= 0, "sample_size must not be negative");
  const Term logits = InputTerm(node, 0).As(WorkingType(node.Input(0)->fact.type));
  Value* axis = node.Integers({1});
  const Term largest{&node, node.Add(Reduce(Reduce::Kind::kMax), {logits.value, axis})};
  const Term weights = Call(kExp, Call(kSubtract, logits, largest)).As(DataType::kF64);
  Value* sums = node.Add(Cumulative(kAdd, false, false), {weights.value, axis});
  Value* shape = Join(node, {SizeOfAxis(node, sums, 0), node.Integers({samples})}, 0);
  return {Cast(node, node.Add(Choose(), {sums, Draw(node, DataType::kF64, shape).value}), type)};
}

Outputs ImportDropout(NodeContext& node) {
  const Term x = InputTerm(node, 0);
  Value* ratio = node.OptionalInput(1);
  Value* training = node.OptionalInput(2);
  if (ratio == nullptr) ratio = node.Scalar(DataType::kF32, 0.5);
  const std::optional<double> known_ratio = ratio->fact.KnownScalar();
  if (training == nullptr || training->fact.KnownScalar() == 0.0 || known_ratio == 0.0) {
    if (!node.WantsOutput(1)) return {x.value};
    Value* kept = node.Scalar(node.opset() < 10 ? x.type() : DataType::kBool, 1);
    return {x.value, ExpandTo(node, kept, SizesOf(node, x.value))};
  }
  RIDGELINE_REQUIRE(!known_ratio || (*known_ratio > 0 && *known_ratio < 1),
                    "the ratio must be at least 0 and less than 1");
  const Term draw = Draw<int64_t>(node, x.type(), SizesOf(node, x.value));
  const auto scalar = [&](Value* input) { return Term{&node, ReshapeToSizes(node, input, {})}; };
  const Term share = Select(scalar(training), scalar(ratio).As(draw.type()), draw.Constant(0));
  const Term kept = Call(kLessEqual, share, draw);
  const Term y = x.As(draw.type()) * kept.As(draw.type()) / (share * -1 + 1);
  return {y.As(x.type()).value, kept.value};
}

constexpr Operator kOperators[] = {
    {"Bernoulli", ImportBernoulli},
    {"Dropout", ImportDropout},
    {"Multinomial", ImportMultinomial},
    {"RandomNormal", ImportDistribution<Normal, false>},
    {"RandomNormalLike", ImportDistribution<Normal, true>},
    {"RandomUniform", ImportDistribution<Uniform, false>},
    {"RandomUniformLike", ImportDistribution<Uniform, true>},
};

}  // namespace

std::span<const Operator> RandomOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
