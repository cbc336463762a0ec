// Operators that read an image between its pixels, and the grids that they read at.
#include <numeric>

#include "formats/onnx/operators/channels_last.h"
#include "formats/onnx/operators/formula.h"
#include "formats/onnx/operators/window_attributes.h"
#include "ops/accumulator.h"
#include "ops/matmul.h"
#include "ops/parameters.h"
#include "ops/range.h"
#include "ops/sample.h"
#include "ops/views.h"

namespace ridgeline::onnx {
namespace {

Sample ReadSample(const NodeContext& node) {
  using enum Sample::Kind;
  using enum Sample::Outside;
  const auto mode = node.Get<std::string>("mode", "linear");
  const bool linear = mode == "linear" || mode == "bilinear";
  RIDGELINE_REQUIRE(linear || mode == "nearest" || mode == "cubic" || mode == "bicubic",
                    "mode cannot be '{}'", mode);
  const Sample::Kind kind = linear ? kLinear : mode == "nearest" ? kNearest : kCubic;
  const auto padding = node.Get<std::string>("padding_mode", "zeros");
  const auto unit = node.Flag("align_corners") ? Sample::Unit::kCenters : Sample::Unit::kEdges;
  if (padding == "reflection") return {kind, unit, kMirror};
  RIDGELINE_REQUIRE(padding == "zeros" || padding == "border", "padding_mode cannot be '{}'",
                    padding);
  return {kind, unit, padding == "zeros" ? kZero : kEdge};
}

Outputs ImportGridSample(NodeContext& node) {
  const Term x = InputTerm(node, 0);
  const Term grid = InputTerm(node, 1);
  const size_t rank = (grid.value->fact.shape ? grid : x).value->fact.rank();
  RIDGELINE_REQUIRE(rank > 2 && IsFloat(grid.type()), "grid {} must be floats of rank 3 or more",
                    grid.value->fact.ToString());
  const DataType type = grid.type() == DataType::kF64 ? grid.type() : WorkingType(x.type());
  Value* image = ToChannelsLast(node, x.As(type).value, rank);
  Value* y = node.Add(ReadSample(node), {image, grid.As(type).value});
  return {Cast(node, ToChannelsFirst(node, y, rank), x.type())};
}

// 0, 1, ... below `size`, a list of one element, followed by `trailing` axes of size 1.
Term Positions(Builder& builder, Value* size, int64_t trailing, DataType type) {
  Value* positions = builder.Add(Range(), {builder.Integers({0}), size, builder.Integers({1})});
  Axes added(trailing);
  std::iota(added.begin(), added.end(), 1);
  return Term{&builder, InsertAxes(builder, positions, added)}.As(type);
}

// grid[n, spatial..., j] = theta[n, j, :] . (x, y, [z,] 1).
Outputs ImportAffineGrid(NodeContext& node) {
  const Fact& theta = node.Input(0)->fact;
  Value* size = node.Input(1);
  const Dims dims = theta.shape.value_or(UnknownDims(3));
  RIDGELINE_REQUIRE(IsFloat(theta.type) && dims.size() == 3,
                    "theta must be floats of rank 3, not {}", theta.ToString());
  const std::optional<size_t> length = ListLength(size->fact, "size");
  if (!length && !dims[1].known()) ThrowUnsupported("theta or size needs a fixed shape");
  const int64_t rank = length ? static_cast<int64_t>(*length) - 2 : dims[1].value();
  RIDGELINE_REQUIRE(
      (rank == 2 || rank == 3) && !Conflict(dims[1], rank) && !Conflict(dims[2], rank + 1),
      "theta {} must be [batch, 2, 3] for 4 sizes or [batch, 3, 4] for 5", theta.ToString());
  Shape spread = {rank, rank + 1};
  spread.resize(rank + 2, 1);
  Value* matrices =
      ReshapeTo(node, WidenHalf(node, node.Input(0)),
                Join(node, {SliceAxis(node, size, 0, 0, 1), node.Integers(spread)}, 0));
  const auto column = [&](int64_t i) { return Term{&node, node.Add(Pick(2, i), {matrices})}; };
  Term grid = column(rank);
  for (int64_t i = rank - 1; i >= 0; --i) {
    const Term count{&node, SliceAxis(node, size, 0, rank + 1 - i, rank + 2 - i)};
    const Term twice = Positions(node, count.value, i, grid.type()) * 2;
    const Term real = count.As(grid.type());
    const Term coordinate = node.Flag("align_corners")
                                ? twice / Call(Function::kMax, real + -1, real.Constant(1)) + -1
                                : (twice + 1) / real + -1;
    grid = grid + column(i) * coordinate;
  }
  return {ToChannelsLast(node, grid.As(theta.type).value, rank + 2)};
}

// A DeformConv samples one matrix of [places, taps * channels], which the weights then multiply.
class DeformedWindow {
 public:
  explicit DeformedWindow(NodeContext& node)
      : node_(node),
        window_(ReadWindow(node, KernelOf(node))),
        rank_(std::ssize(window_.kernel)),
        taps_(ElementCount(window_.kernel)),
        offset_groups_(node.Get<int64_t>("offset_group", 1)),
        x_(WidenHalf(node, node.Input(0))),
        batch_(SizeOfAxis(node, x_, 0)) {
    const Dims output = window_.OutputShape(x_->fact);
    RIDGELINE_REQUIRE(
        offset_groups_ > 0 &&
            !Conflict(FloorDivide(output[1], offset_groups_) * offset_groups_, output[1]),
        "the channels of {} do not divide into {} offset groups", x_->fact.ToString(),
        offset_groups_);
    for (int64_t axis = 0; axis < rank_; ++axis) {
      const int64_t rest = window_.pads_begin[axis] + window_.pads_end[axis] +
                           window_.strides[axis] - 1 -
                           (window_.kernel[axis] - 1) * window_.dilations[axis];
      Value* padded = ApplyInteger(Function::kAdd, SizeOfAxis(node, x_, axis + 2), rest);
      sizes_.push_back(ApplyInteger(Function::kDivide, padded, window_.strides[axis]));
    }
  }

  int64_t rank() const { return rank_; }
  Value* batch() const { return batch_; }
  Value* output_sizes() const { return Join(node_, sizes_, 0); }

  // Gives [batch, places, taps, offset groups, channels of one].
  Value* Read() const {
    Value* images = ApplyInteger(Function::kMultiply, batch_, offset_groups_);
    Value* channels = ApplyInteger(Function::kDivide, SizeOfAxis(node_, x_, 1), offset_groups_);
    Value* x =
        ReshapeTo(node_, x_, Join(node_, {images, channels, SizesOf(node_, x_, 2, kToEnd)}, 0));
    const auto per_tap = [&](Value* given, const Shape& inner) {
      return ReshapeTo(node_, WidenHalf(node_, given),
                       Join(node_, {images, node_.Integers(inner), output_sizes()}, 0));
    };
    Value* points = Points(per_tap(node_.Input(2), {taps_, rank_}));
    Value* samples =
        node_.Add(Sample(Sample::Kind::kLinear, Sample::Unit::kPixels, Sample::Outside::kZero),
                  {ToChannelsLast(node_, x, rank_ + 2), points});
    if (Value* mask = node_.OptionalInput(4)) {
      mask = ToChannelsLast(node_, per_tap(mask, {taps_}), rank_ + 2);
      samples = Apply(node_, Function::kMultiply, {samples, InsertAxes(node_, mask, {-1})});
    }
    Value* places = CountOf(node_, samples, 1, -2);
    samples = ReshapeTo(
        node_, samples,
        Join(node_,
             {batch_, node_.Integers({offset_groups_}), places, node_.Integers({taps_}), channels},
             0));
    return PermuteAxes(node_, samples, {0, 2, 3, 1, 4});
  }

 private:
  Value* ApplyInteger(Function function, Value* x, int64_t constant) const {
    return Apply(node_, function, {x, node_.Integers({constant})});
  }

  // From offsets [images, taps, rank, output...] to points [images, output..., taps, rank].
  Value* Points(Value* offsets) const {
    const DataType type = offsets->fact.type;
    const Term tap = Positions(node_, node_.Integers({taps_}), rank_, DataType::kI64);
    std::vector<Value*> coordinates;
    int64_t inner_taps = 1;
    for (int64_t axis = rank_ - 1; axis >= 0; --axis) {
      Value* step = ApplyInteger(Function::kDivide, tap.value, inner_taps);
      step = ApplyInteger(Function::kFloorMod, step, window_.kernel[axis]);
      inner_taps *= window_.kernel[axis];
      const Term start = Positions(node_, sizes_[axis], rank_ - 1 - axis, type) *
                             static_cast<double>(window_.strides[axis]) +
                         static_cast<double>(-window_.pads_begin[axis]);
      const Term at = Term{&node_, step}.As(type) * static_cast<double>(window_.dilations[axis]) +
                      start + Term{&node_, node_.Add(Pick(2, axis), {offsets})};
      coordinates.push_back(InsertAxes(node_, ToChannelsLast(node_, at.value, rank_ + 2), {-1}));
    }
    return Join(node_, coordinates, -1);
  }

  NodeContext& node_;
  Window window_;
  int64_t rank_;
  int64_t taps_;
  int64_t offset_groups_;
  Value* x_;
  Value* batch_;
  std::vector<Value*> sizes_;  // Of the output's spatial axes.
};

Outputs ImportDeformConv(NodeContext& node) {
  const DeformedWindow window(node);
  const auto groups = node.Get<int64_t>("group", 1);
  RIDGELINE_REQUIRE(groups > 0, "the number of groups must be positive, not {}", groups);
  Value* weights = WidenHalf(node, node.Input(1));
  Value* filters = SizeOfAxis(node, weights, 0);
  Value* group_count = node.Integers({groups});
  // Both operands get a depth of taps * channels of a group.
  Value* depth = CountOf(node, weights, 1, kToEnd);
  Value* samples = window.Read();
  Value* rows = CountOf(node, samples, 0, 2);
  samples = ReshapeTo(
      node, samples,
      Join(node,
           {rows, CountOf(node, weights, 2, kToEnd), group_count, SizeOfAxis(node, weights, 1)},
           0));
  samples = ReshapeTo(node, PermuteAxes(node, samples, {2, 0, 1, 3}),
                      Join(node, {group_count, rows, depth}, 0));
  weights = ReshapeTo(
      node, ToChannelsLast(node, weights, window.rank() + 2),
      Join(node, {group_count, Apply(node, Function::kDivide, {filters, group_count}), depth}, 0));
  Value* y = node.Add(MatMul(), {samples, PermuteAxes(node, weights, {0, 2, 1})});
  y = ReshapeTo(node, PermuteAxes(node, y, {1, 0, 2}),
                Join(node, {window.batch(), window.output_sizes(), filters}, 0));
  if (Value* bias = node.OptionalInput(3)) {
    y = Apply(node, Function::kAdd, {y, ReshapeTo(node, WidenHalf(node, bias), filters)});
  }
  return {Cast(node, ToChannelsFirst(node, y, window.rank() + 2), node.Input(0)->fact.type)};
}

constexpr Operator kOperators[] = {
    {"AffineGrid", ImportAffineGrid},
    {"DeformConv", ImportDeformConv},
    {"GridSample", ImportGridSample},
};

}  // namespace

std::span<const Operator> SamplingOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
