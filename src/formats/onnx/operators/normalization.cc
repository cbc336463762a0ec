// Normalisations, and the softmax family.
#include <cmath>
#include <numeric>

#include "formats/onnx/node_context.h"
#include "formats/onnx/operators/broadcast_operand.h"
#include "formats/onnx/operators/normalize.h"
#include "ops/accumulator.h"
#include "ops/indexing.h"
#include "ops/norm.h"
#include "ops/pool.h"
#include "ops/range.h"
#include "ops/ranking.h"
#include "ops/rearrange.h"
#include "ops/reduce.h"
#include "ops/softmax.h"

namespace ridgeline::onnx {
namespace {

using enum Function;

double EpsilonOf(const NodeContext& node) { return node.Get("epsilon", 1e-5F); }

Value* FloatInput(const NodeContext& node) {
  Value* x = node.Input(0);
  RIDGELINE_REQUIRE(IsFloat(x->fact.type), "the input must be floats, not {}", x->fact.ToString());
  return x;
}

int64_t SpatialRank(const Value* x) {
  RIDGELINE_REQUIRE(x->fact.rank() >= 2, "input {} needs a batch and a channel axis",
                    x->fact.ToString());
  return static_cast<int64_t>(x->fact.rank()) - 2;
}

// Input `index`, which must be a list of `length` elements.
Value* ListInput(const NodeContext& node, size_t index, const Dim& length) {
  Value* list = node.Input(index);
  const Fact& fact = list->fact;
  RIDGELINE_REQUIRE(!fact.shape || (fact.rank() == 1 && !Conflict(fact.dims()[0], length)),
                    "input {} is {}, but must have shape [{}] to match the channels", index,
                    fact.ToString(), length.ToString());
  return list;
}

// Input `index`, shaped to broadcast along the channels of `x`.
Value* ChannelInput(NodeContext& node, size_t index, const Value* x) {
  Axes spatial(SpatialRank(x));
  std::iota(spatial.begin(), spatial.end(), 1);
  Value* list = ListInput(node, index, x->fact.dims()[1]);
  return spatial.empty() ? list : InsertAxes(node, list, spatial);
}

Value* ScaleAndShift(Builder& builder, Value* x, Value* scale, Value* shift) {
  return Apply(builder, kAdd, {Apply(builder, kMultiply, {x, scale}), shift});
}

// numerator / sqrt(variance + epsilon).
Value* OverDeviation(NodeContext& node, Value* numerator, Value* variance) {
  Value* deviation = Apply(node, kSqrt, {ApplyScalar(node, kAdd, variance, EpsilonOf(node))});
  return Apply(node, kDivide, {numerator, deviation});
}

// Input `index` of BatchNormalization, moved towards the batch's own statistic.
Value* RunningStatistic(NodeContext& node, size_t index, Value* current) {
  const double momentum = node.Get("momentum", 0.9F);
  Value* old = node.Input(index);
  current = ReshapeTo(node, current, SizesOf(node, old));
  Value* kept = ApplyScalar(node, kMultiply, Cast(node, old, current->fact.type), momentum);
  Value* added = ApplyScalar(node, kMultiply, current, 1 - momentum);
  return Cast(node, Apply(node, kAdd, {kept, added}), old->fact.type);
}

Outputs ImportBatchNormalization(NodeContext& node) {
  if (node.WantsOutput(3) || node.WantsOutput(4)) {
    ThrowUnsupported("the outputs saved_mean and saved_var are not supported");
  }
  Value* x = WidenHalf(node, FloatInput(node));
  // A list has one channel. With spatial=0, each position has statistics of its own.
  const bool per_channel = x->fact.rank() > 1 && node.Flag("spatial", true);
  const auto parameter = [&](size_t index) {
    Value* value = per_channel ? ChannelInput(node, index, x)
                               : BroadcastOperand("parameter", node.Input(index), x);
    return Cast(node, value, x->fact.type);
  };
  Value* mean = parameter(3);
  Value* variance = parameter(4);
  Outputs outputs(1);
  if (node.Flag("training_mode", node.opset() < 14 && node.WantsOutput(1))) {
    Axes axes = RowMajorOrder(per_channel ? x->fact.rank() : 1);
    std::erase(axes, 1);
    const Moments moments = MomentsOf(node, x, node.Integers(axes));
    mean = moments.mean;
    variance = moments.variance;
    outputs.push_back(RunningStatistic(node, 3, mean));
    outputs.push_back(RunningStatistic(node, 4, variance));
  }
  Value* scale = OverDeviation(node, parameter(1), variance);
  Value* shift = Apply(node, kSubtract, {parameter(2), Apply(node, kMultiply, {mean, scale})});
  outputs[0] = Cast(node, ScaleAndShift(node, x, scale, shift), node.Input(0)->fact.type);
  return outputs;
}

// Over the axes from the attribute `axis` onwards.
Norm TrailingNorm(const NodeContext& node, bool centered) {
  auto axis = node.Get<int64_t>("axis", -1);
  const Fact& x = node.Input(0)->fact;
  const size_t rank = axis < 0 && !x.shape ? kMaxRank : x.rank();
  return {static_cast<int64_t>(rank) - NormalizeAxis(axis, rank), EpsilonOf(node), centered};
}

Outputs ImportLayerNormalization(NodeContext& node) {
  Value* x = node.Input(0);
  const Norm norm = TrailingNorm(node, true);
  Value* y = Normalize(node, norm, x, node.Input(1), node.OptionalInput(2));
  if (!node.WantsOutput(1) && !node.WantsOutput(2)) return {y};
  const DataType type = ToDataType(node.Get<int64_t>("stash_type", 1));
  x = WidenHalf(node, x);
  const Moments moments = MomentsOf(node, x, node.Integers(norm.axes()));
  Value* inverse = OverDeviation(node, node.Scalar(x->fact.type, 1), moments.variance);
  return {y, Cast(node, moments.mean, type), Cast(node, inverse, type)};
}

Outputs ImportRmsNormalization(NodeContext& node) {
  if (node.WantsOutput(1)) ThrowUnsupported("the output inv_std_var is not supported");
  return {Normalize(node, TrailingNorm(node, false), node.Input(0), node.Input(1))};
}

Outputs ImportInstanceNormalization(NodeContext& node) {
  Value* x = node.Input(0);
  Value* y = node.Add(Norm(SpatialRank(x), EpsilonOf(node), true), {x});
  return {ScaleAndShift(node, y, ChannelInput(node, 1, x), ChannelInput(node, 2, x))};
}

// Scale and bias have an element for each group before opset 21, and for each channel from then on.
Outputs ImportGroupNormalization(NodeContext& node) {
  Value* x = node.Input(0);
  const int64_t spatial_rank = SpatialRank(x);
  const Dim channels = x->fact.dims()[1];
  const auto groups = node.Get<int64_t>("num_groups");
  RIDGELINE_REQUIRE(groups > 0 && (!channels.known() || channels.value() % groups == 0),
                    "{} channels do not divide into {} groups", channels.ToString(), groups);
  Value* count = node.Integers({groups});
  Value* group_size = Apply(node, kDivide, {SizeOfAxis(node, x, 1), count});
  Value* shape =
      Join(node, {SizeOfAxis(node, x, 0), count, group_size, SizesOf(node, x, 2, kToEnd)}, 0);
  Value* y = node.Add(Norm(spatial_rank + 1, EpsilonOf(node), true), {ReshapeTo(node, x, shape)});
  Shape sizes = {groups, -1};
  sizes.resize(spatial_rank + 2, 1);
  const auto parameter = [&](size_t index) {
    return ReshapeToSizes(node, ListInput(node, index, node.opset() < 21 ? groups : channels),
                          sizes);
  };
  return {ReshapeTo(node, ScaleAndShift(node, y, parameter(1), parameter(2)), SizesOf(node, x))};
}

// x / divisor, or x where the divisor is zero.
Value* DivideUnlessZero(Builder& builder, Value* x, Value* divisor) {
  Value* zero = ApplyScalar(builder, kEqual, divisor, 0);
  Value* one = builder.Scalar(divisor->fact.type, 1);
  return Apply(builder, kDivide, {x, Apply(builder, kSelect, {zero, one, divisor})});
}

Outputs ImportLpNormalization(NodeContext& node) {
  const auto p = node.Get<int64_t>("p", 2);
  RIDGELINE_REQUIRE(p == 1 || p == 2, "p must be 1 or 2, not {}", p);
  Value* axes = node.Integers({node.Get<int64_t>("axis", -1)});
  Value* x = WidenHalf(node, FloatInput(node));
  // Dividing by the largest magnitude first keeps the sum from overflowing or vanishing.
  Value* largest = node.Add(Reduce(Reduce::Kind::kMax), {Apply(node, kAbs, {x}), axes});
  Value* finite = ApplyScalar(node, kLess, largest, HUGE_VAL);
  x = DivideUnlessZero(node, x,
                       Apply(node, kSelect, {finite, largest, node.Scalar(x->fact.type, 1)}));
  Value* powers = p == 1 ? Apply(node, kAbs, {x}) : Apply(node, kMultiply, {x, x});
  Value* norm = node.Add(Reduce(Reduce::Kind::kSum), {powers, axes});
  if (p == 2) norm = Apply(node, kSqrt, {norm});
  return {Cast(node, DivideUnlessZero(node, x, norm), node.Input(0)->fact.type)};
}

Outputs ImportMeanVarianceNormalization(NodeContext& node) {
  Value* x = FloatInput(node);
  Axes axes = node.Get("axes", Axes{0, 2, 3});
  if (axes.empty()) axes = RowMajorOrder(x->fact.rank());
  const Moments moments = MomentsOf(node, WidenHalf(node, x), node.Integers(axes));
  Value* divisor =
      ApplyScalar(node, kAdd, Apply(node, kSqrt, {moments.variance}), node.Get("epsilon", 1e-9F));
  return {Cast(node, Apply(node, kDivide, {moments.deviation, divisor}), x->fact.type)};
}

// x / (bias + alpha * mean(x^2))^beta, with the mean as a pool that slides along the channels.
Outputs ImportLrn(NodeContext& node) {
  Value* x = WidenHalf(node, FloatInput(node));
  const auto size = node.Get<int64_t>("size");
  RIDGELINE_REQUIRE(size > 0, "size must be positive, not {}", size);
  const size_t rank = SpatialRank(x) + 1;
  const Shape ones(rank, 1);
  Window window{ones, ones, ones, Shape(rank, 0), Shape(rank, 0)};
  window.kernel[0] = size;
  window.pads_begin[0] = (size - 1) / 2;
  window.pads_end[0] = size / 2;
  Value* squares = InsertAxes(node, Apply(node, kMultiply, {x, x}), {1});
  Value* y = RemoveAxes(node, node.Add(Pool(Pool::Kind::kPaddedAverage, window), {squares}), {1});
  y = ApplyScalar(node, kMultiply, y, node.Get("alpha", 1e-4F));
  y = ApplyScalar(node, kAdd, y, node.Get("bias", 1.0F));
  y = ApplyScalar(node, kPow, y, node.Get("beta", 0.75F));
  return {Cast(node, Apply(node, kDivide, {x, y}), node.Input(0)->fact.type)};
}

template <class CoreOp>
Value* Along(Builder& builder, Value* x, int64_t axis) {
  return builder.Add(CoreOp(axis), {x});
}

Value* HardmaxAlong(Builder& builder, Value* x, int64_t axis) {
  Value* best = builder.Add(ArgExtreme(axis, true, false), {x});
  Shape sizes(x->fact.rank() - NormalizeAxis(axis, x->fact.rank()), 1);
  sizes[0] = -1;
  Value* positions =
      builder.Add(Range(), {builder.Scalar(DataType::kI64, 0), SizeOfAxis(builder, x, axis),
                            builder.Scalar(DataType::kI64, 1)});
  return Cast(builder, Apply(builder, kEqual, {best, ReshapeToSizes(builder, positions, sizes)}),
              x->fact.type);
}

// Before opset 13 these treat all the axes from `axis` onwards as one.
template <Value* (*kAlong)(Builder&, Value*, int64_t)>
Outputs ImportAlongAxis(NodeContext& node) {
  Value* x = FloatInput(node);
  const auto axis = node.Get<int64_t>("axis", node.opset() < 13 ? 1 : -1);
  const bool last =
      axis == -1 ||
      (x->fact.shape && std::cmp_equal(NormalizeAxis(axis, x->fact.rank()) + 1, x->fact.rank()));
  if (last || node.opset() >= 13) return {kAlong(node, x, axis)};
  Value* shape = Join(node, {CountOf(node, x, 0, axis), CountOf(node, x, axis, kToEnd)}, 0);
  return {ReshapeTo(node, kAlong(node, ReshapeTo(node, x, shape), -1), SizesOf(node, x))};
}

constexpr Operator kOperators[] = {
    {"BatchNormalization", ImportBatchNormalization},
    {"GroupNormalization", ImportGroupNormalization},
    {"Hardmax", ImportAlongAxis<HardmaxAlong>},
    {"InstanceNormalization", ImportInstanceNormalization},
    {"LRN", ImportLrn},
    {"LayerNormalization", ImportLayerNormalization},
    {"LogSoftmax", ImportAlongAxis<Along<LogSoftmax>>},
    {"LpNormalization", ImportLpNormalization},
    {"MeanVarianceNormalization", ImportMeanVarianceNormalization},
    {"RMSNormalization", ImportRmsNormalization},
    {"SimplifiedLayerNormalization", ImportRmsNormalization},
    {"SimplifiedLayerNormalization", ImportRmsNormalization, "com.microsoft"},
    {"Softmax", ImportAlongAxis<Along<Softmax>>},
};

}  // namespace

std::span<const Operator> NormalizationOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
