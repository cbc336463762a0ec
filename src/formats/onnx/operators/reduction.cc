// Reductions, and the largest and smallest elements.
#include <cmath>

#include "formats/onnx/node_context.h"
#include "ops/accumulator.h"
#include "ops/ranking.h"
#include "ops/rearrange.h"
#include "ops/reduce.h"
#include "ops/views.h"

namespace ridgeline::onnx {
namespace {

using enum Function;
using Kind = Reduce::Kind;

// Reduces `axes` and keeps them. The result may have a wider type.
using Reducer = Value* (*)(Builder& builder, Value* x, Value* axes);

template <Kind kKind>
Value* Plain(Builder& builder, Value* x, Value* axes) {
  return builder.Add(Reduce{kKind}, {x, axes});
}

constexpr Reducer kSum = Plain<Kind::kSum>;

// The type in which roots and logarithms are taken.
Value* AsWideFloat(Builder& builder, Value* x) {
  return IsFloat(x->fact.type) ? WidenHalf(builder, x) : Cast(builder, x, DataType::kF64);
}

Value* SumOfMagnitudes(Builder& builder, Value* x, Value* axes) {
  return kSum(builder, Apply(builder, kAbs, {x}), axes);
}

Value* SumOfSquares(Builder& builder, Value* x, Value* axes) {
  x = WidenHalf(builder, x);
  return kSum(builder, Apply(builder, kMultiply, {x, x}), axes);
}

Value* EuclideanNorm(Builder& builder, Value* x, Value* axes) {
  return Apply(builder, kSqrt, {SumOfSquares(builder, AsWideFloat(builder, x), axes)});
}

Value* LogSum(Builder& builder, Value* x, Value* axes) {
  return Apply(builder, kLog, {kSum(builder, AsWideFloat(builder, x), axes)});
}

// shift + log(sum(exp(x - shift))), where the shift is the maximum if that is finite.
Value* LogSumExp(Builder& builder, Value* x, Value* axes) {
  x = AsWideFloat(builder, x);
  Value* largest = Plain<Kind::kMax>(builder, x, axes);
  Value* finite = ApplyScalar(builder, kLess, Apply(builder, kAbs, {largest}), HUGE_VAL);
  Value* shift = Apply(builder, kSelect, {finite, largest, builder.Scalar(x->fact.type, 0)});
  Value* powers = Apply(builder, kExp, {Apply(builder, kSubtract, {x, shift})});
  return Apply(builder, kAdd, {LogSum(builder, powers, axes), shift});
}

// `axes`, or all the axes of `x` if that list turns out empty when running.
Value* AllAxesIfEmpty(Builder& builder, Value* axes, const Value* x) {
  Value* length = SizesOf(builder, axes);
  Value* all = builder.Integers(RowMajorOrder(x->fact.rank()));
  Value* end = Apply(builder, kSelect,
                     {ApplyScalar(builder, kEqual, length, 0), SizesOf(builder, all), length});
  return SliceBetween(builder, Join(builder, {axes, all}, 0), 0, builder.Integers({0}), end);
}

// Needs no rank.
Value* ReduceFlattened(Builder& builder, Reducer reducer, Value* x, bool keep) {
  Value* y = reducer(builder, ReshapeToSizes(builder, x, {-1}), builder.Integers({0}));
  if (!keep) return RemoveAxes(builder, y, {0});
  Value* zeros = ApplyScalar(builder, kMultiply, SizesOf(builder, x), 0);
  return ReshapeTo(builder, y, ApplyScalar(builder, kAdd, zeros, 1));
}

Value* ReduceInput(NodeContext& node, Reducer reducer, int64_t axes_input_since) {
  Value* x = node.Input(0);
  const bool keep = node.Flag("keepdims", true);
  Value* axes = node.IntegerList("axes", axes_input_since, 1);
  if (axes == nullptr) axes = node.Integers({});
  if (axes->fact.shape && axes->fact.rank() == 0) axes = InsertAxes(node, axes, {0});
  const std::optional<Shape> length = axes->fact.KnownShape();
  if (!node.Flag("noop_with_empty_axes")) {
    if (!length) {
      axes = AllAxesIfEmpty(node, axes, x);
    } else if (*length == Shape{0}) {
      if (!x->fact.shape) return ReduceFlattened(node, reducer, x, keep);
      axes = node.Integers(RowMajorOrder(x->fact.rank()));
    }
  }
  Value* y = reducer(node, x, axes);
  return keep ? y : node.Add(Squeeze(), {y, axes});
}

template <Reducer kReducer, int64_t kAxesInputSince = 18>
Outputs ImportReduce(NodeContext& node) {
  return {Cast(node, ReduceInput(node, kReducer, kAxesInputSince), node.Input(0)->fact.type)};
}

template <bool kLargest>
Outputs ImportArgExtreme(NodeContext& node) {
  const auto axis = node.Get<int64_t>("axis", 0);
  Value* y = node.Add(ArgExtreme(axis, kLargest, node.Flag("select_last_index")), {node.Input(0)});
  return {node.Flag("keepdims", true) ? y : RemoveAxes(node, y, {axis})};
}

Outputs ImportTopK(NodeContext& node) {
  Value* count = node.opset() < 10 ? node.Integers({node.Get<int64_t>("k")}) : node.Input(1);
  return node.AddNode(
      std::make_shared<const TopK>(node.Get<int64_t>("axis", -1), node.Flag("largest", true)),
      {node.Input(0), count});
}

constexpr Operator kOperators[] = {
    {"ArgMax", ImportArgExtreme<true>},
    {"ArgMin", ImportArgExtreme<false>},
    {"ReduceL1", ImportReduce<SumOfMagnitudes>},
    {"ReduceL2", ImportReduce<EuclideanNorm>},
    {"ReduceLogSum", ImportReduce<LogSum>},
    {"ReduceLogSumExp", ImportReduce<LogSumExp>},
    {"ReduceMax", ImportReduce<Plain<Kind::kMax>>},
    {"ReduceMean", ImportReduce<Plain<Kind::kMean>>},
    {"ReduceMin", ImportReduce<Plain<Kind::kMin>>},
    {"ReduceProd", ImportReduce<Plain<Kind::kProduct>>},
    {"ReduceSum", ImportReduce<kSum, 13>},
    {"ReduceSumSquare", ImportReduce<SumOfSquares>},
    {"TopK", ImportTopK},
};

}  // namespace

std::span<const Operator> ReductionOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
