// ConvTranspose. Its usual kinds are a TransposedConv, and the others a Conv.
//
// On one axis, a transposed convolution of stride s sends x[i] * w[k] to position i * s + k. So
// position q * s + p receives the sum over t of x[q - t] * w[t * s + p]: each phase p is a stride-1
// convolution with every s-th weight, reversed. One Conv computes all the phases as extra filters,
// and views interleave them.
#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "base/check.h"
#include "formats/onnx/node_context.h"
#include "formats/onnx/operators/channels_last.h"
#include "formats/onnx/operators/convolution.h"
#include "formats/onnx/operators/window_attributes.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/pad.h"
#include "ops/rearrange.h"
#include "ops/transposed_conv.h"

namespace ridgeline::onnx {
namespace {

using Integers = std::vector<int64_t>;

// The most weights that a ConvTranspose may have once strides and dilations have spread them out.
constexpr double kMaxPhaseWeights = 1 << 30;

// One spatial axis of a ConvTranspose. Of the whole result, which has input * stride + overhang
// positions, the output is the part from `begin` to input * stride + `end`.
struct TransposedAxis {
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t overhang = 0;
  int64_t begin = 0;
  int64_t end = 0;
  // Set if output_shape fixes the size of an axis whose input is dynamic. The part above then
  // covers every size that is valid.
  std::optional<int64_t> late_size;

  // With more than one phase, the dilation goes into the weights as zeros.
  int64_t spread() const { return stride > 1 ? dilation : 1; }
  int64_t taps() const { return CeilDivide((kernel - 1) * spread() + 1, stride); }
  // The Conv gives the steps of `stride` positions from first_step() to input + end_step().
  int64_t reach() const { return (taps() - 1) * (dilation / spread()); }
  int64_t first_step() const { return std::min(begin / stride, reach()); }
  int64_t end_step() const { return CeilDivide(std::max<int64_t>(end, 0), stride); }
};

// The share of `excess` positions that is cut from the beginning.
int64_t LeadingShare(int64_t excess, Window::Padding padding) {
  return (std::max<int64_t>(excess, 0) + (padding == Window::Padding::kSameUpper ? 0 : 1)) / 2;
}

TransposedAxis PlanAxis(const Window& window, size_t index, const Dim& input,
                        int64_t output_padding, std::optional<int64_t> size) {
  TransposedAxis axis{window.kernel[index], window.strides[index], window.dilations[index]};
  RIDGELINE_REQUIRE(output_padding >= 0 && output_padding < std::max(axis.stride, axis.dilation),
                    "output_padding {} must be at least 0 and below the stride or dilation",
                    output_padding);
  RIDGELINE_REQUIRE(!size || (*size > 0 && *size <= Window::kMaxSize),
                    "output_shape cannot have a size of {}", *size);
  axis.overhang = (axis.kernel - 1) * axis.dilation + 1 + output_padding - axis.stride;
  if (size && !input.known()) {
    axis.end = axis.overhang + axis.stride - 1;
    axis.late_size = size;
  } else if (size) {
    const int64_t excess = (input * axis.stride + axis.overhang - *size).value();
    RIDGELINE_REQUIRE(excess > -axis.stride, "output_shape size {} is too large for an input of {}",
                      *size, input.value());
    axis.begin = LeadingShare(excess, window.padding);
    axis.end = axis.begin + axis.overhang - excess;
  } else if (window.padding != Window::Padding::kExplicit) {
    axis.begin = axis.end = LeadingShare(axis.overhang, window.padding);
  } else {
    axis.begin = window.pads_begin[index];
    axis.end = axis.overhang - window.pads_end[index];
  }
  const Dim output = input * axis.stride + axis.end - axis.begin;
  RIDGELINE_REQUIRE(!output.known() || output.value() > 0,
                    "the pads leave no output on spatial axis {}", index);
  return axis;
}

std::vector<TransposedAxis> PlanAxes(const NodeContext& node, const Window& window) {
  const size_t rank = window.rank();
  const Fact& x = node.Input(0)->fact;
  RIDGELINE_REQUIRE(!x.shape || x.rank() == rank + 2, "kernel {} needs an input of rank {}, not {}",
                    ToString(window.kernel), rank + 2, x.ToString());
  const Integers output_padding = node.Get("output_padding", Integers(rank, 0));
  Integers sizes = node.Get("output_shape", Integers());
  if (sizes.size() == rank + 2) sizes.erase(sizes.begin(), sizes.begin() + 2);
  RIDGELINE_REQUIRE(output_padding.size() == rank && (sizes.empty() || sizes.size() == rank),
                    "output_padding and output_shape need one entry for each of {} spatial axes",
                    rank);
  std::vector<TransposedAxis> axes;
  for (size_t i = 0; i < rank; ++i) {
    axes.push_back(PlanAxis(window, i, x.shape ? x.dims()[i + 2] : Dim::Unknown(),
                            output_padding[i],
                            sizes.empty() ? std::nullopt : std::optional(sizes[i])));
  }
  return axes;
}

Window PhaseWindow(const std::vector<TransposedAxis>& axes) {
  Window window;
  for (const TransposedAxis& axis : axes) {
    window.kernel.push_back(axis.taps());
    window.strides.push_back(1);
    window.dilations.push_back(axis.dilation / axis.spread());
    window.pads_begin.push_back(axis.reach() - axis.first_step());
    window.pads_end.push_back(axis.end_step());
  }
  return window;
}

// Appends zeros to one axis, or with a negative count crops it.
Value* PadEnd(Builder& builder, Value* x, int64_t axis, int64_t count) {
  if (count == 0) return x;
  return builder.Add(
      Pad(Pad::Mode::kConstant),
      {x, builder.Integers({0, count}), builder.Scalar(x->fact.type, 0), builder.Integers({axis})});
}

// Turns axis `place` of the weights into the two axes [taps, phases], with the taps reversed.
Value* SplitPhases(Builder& builder, Value* weights, int64_t place, const TransposedAxis& axis) {
  Shape shape = *weights->fact.KnownShape();
  shape[place] *= axis.spread();
  weights =
      PadEnd(builder, InsertAxes(builder, weights, {place + 1}), place + 1, axis.spread() - 1);
  weights = ReshapeTo(builder, weights, builder.Integers(shape));
  weights = PadEnd(builder, weights, place, axis.taps() * axis.stride - shape[place]);
  shape[place] = axis.stride;
  shape.insert(shape.begin() + place, axis.taps());
  weights = ReshapeTo(builder, weights, builder.Integers(shape));
  return SliceAxis(builder, weights, place, -1, -kToEnd, -1);
}

// From [group * channel, filter, kernel...] to [group * phases... * filter, channel, taps...].
Value* PhaseWeights(Builder& builder, Value* weights, int64_t groups,
                    const std::vector<TransposedAxis>& axes) {
  Shape grouped = *weights->fact.KnownShape();
  grouped[0] /= groups;
  grouped.insert(grouped.begin(), groups);
  weights = ReshapeTo(builder, weights, builder.Integers(grouped));
  Shape shape = {groups * grouped[2], grouped[1]};
  Axes outer = {0};
  Axes inner = {2, 1};
  int64_t place = 3;
  for (const TransposedAxis& axis : axes) {
    weights = SplitPhases(builder, weights, place, axis);
    inner.push_back(place++);
    outer.push_back(place++);
    shape[0] *= axis.stride;
    shape.push_back(axis.taps());
  }
  outer.insert(outer.end(), inner.begin(), inner.end());
  return ReshapeTo(builder, PermuteAxes(builder, weights, outer), builder.Integers(shape));
}

// From [batch, group * phases... * filter, steps...] to [batch, group * filter, positions...]. The
// Conv writes channels-last, so the one copy is made in that order and moves whole runs of filters.
Value* Interleave(Builder& builder, Value* y, int64_t groups, int64_t group_filters,
                  const Integers& strides) {
  const auto rank = static_cast<int64_t>(strides.size());
  y = ToChannelsLast(builder, y, rank + 2);
  Integers split(rank + 1, 0);
  split.push_back(groups);
  split.insert(split.end(), strides.begin(), strides.end());
  split.push_back(group_filters);
  Axes order = {0};
  Integers growth = {1};
  for (int64_t i = 0; i < rank; ++i) {
    order.insert(order.end(), {1 + i, rank + 2 + i});
    growth.push_back(strides[i]);
  }
  order.insert(order.end(), {rank + 1, 2 * rank + 2});
  Value* outer =
      Apply(builder, Function::kMultiply, {SizesOf(builder, y, 0, -1), builder.Integers(growth)});
  y = ReshapeTo(builder, PermuteAxes(builder, ReshapeToSizes(builder, y, split), order),
                Join(builder, {outer, builder.Integers({groups * group_filters})}, 0));
  return ToChannelsFirst(builder, y, rank + 2);
}

// Cuts axis `place` of the interleaved phases down to the output.
Value* Crop(Builder& builder, Value* y, int64_t place, const TransposedAxis& axis,
            Window::Padding padding) {
  const int64_t leading = axis.begin - axis.first_step() * axis.stride;
  const int64_t trailing = axis.end_step() * axis.stride - axis.end;
  if (leading > 0 || trailing > 0) {
    y = SliceAxis(builder, y, place, leading, trailing > 0 ? -trailing : kToEnd);
  }
  if (!axis.late_size) return y;
  const auto apply = [&](Function function, Value* x, int64_t constant) {
    return Apply(builder, function, {x, builder.Integers({constant})});
  };
  // LeadingShare, on a size that is known only when running.
  Value* excess =
      apply(Function::kSubtract, SizeOfAxis(builder, y, place), axis.stride - 1 + *axis.late_size);
  excess = apply(Function::kAdd, apply(Function::kMax, excess, 0), LeadingShare(1, padding));
  Value* begin = apply(Function::kDivide, excess, 2);
  y = SliceBetween(builder, y, place, begin, apply(Function::kAdd, begin, *axis.late_size));
  // This fails if the input turns out too small for the size.
  Integers sizes(y->fact.rank(), 0);
  sizes[place] = *axis.late_size;
  return ReshapeToSizes(builder, y, sizes);
}

void RequireTransposedWeights(const Fact& x, const Fact& weights, int64_t groups,
                              const std::vector<TransposedAxis>& axes) {
  const std::optional<Shape> shape = weights.KnownShape();
  if (!shape) ThrowUnsupported("weights {} need a fixed shape", weights.ToString());
  RIDGELINE_REQUIRE(
      shape->size() == axes.size() + 2 && ElementCount(*shape) > 0 &&
          std::ranges::equal(std::span(*shape).subspan(2), axes, {}, {}, &TransposedAxis::kernel),
      "weights {} are empty or do not have the kernel's shape", weights.ToString());
  const int64_t channels = shape->front();
  RIDGELINE_REQUIRE(groups > 0 && channels % groups == 0,
                    "the channels of weights {} do not divide into {} groups", weights.ToString(),
                    groups);
  RIDGELINE_REQUIRE(!x.shape || !Conflict(x.dims()[1], channels),
                    "weights {} need {} input channels, but the input is {}", weights.ToString(),
                    channels, x.ToString());
  auto count = static_cast<double>(channels * (*shape)[1]);
  for (const TransposedAxis& axis : axes) count *= static_cast<double>(axis.taps() * axis.stride);
  if (count > kMaxPhaseWeights) {
    ThrowUnsupported("the strides and dilations spread weights {} over more than {} elements",
                     weights.ToString(), kMaxPhaseWeights);
  }
}

// With stride 1 the Conv is an ordinary one, and multiplies zeros only around the image. On one
// axis that is little at any stride, and a few filters would make the patches slow to add.
bool SuitsPatches(const Fact& x, int64_t groups, int64_t filters,
                  const std::vector<TransposedAxis>& axes) {
  constexpr int64_t kFewestLineFilters = 16;
  if (groups > 1 || axes.size() > 2 || (axes.size() == 1 && filters < kFewestLineFilters)) {
    return false;
  }
  bool gains = false;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (axes[i].dilation > 1 || axes[i].late_size) return false;
    const Dim size = x.shape ? x.dims()[i + 2] : Dim::Unknown();
    gains |= axes[i].stride > 1 || (size.known() && size.value() < axes[i].kernel);
  }
  return gains;
}

Value* AddPatches(NodeContext& node, const std::vector<TransposedAxis>& axes) {
  std::vector<TransposedConv::Axis> plain;
  plain.reserve(axes.size());
  for (const TransposedAxis& axis : axes) {
    plain.push_back({axis.kernel, axis.stride, axis.begin, axis.end});
  }
  Value* weights = ToChannelsLast(node, node.Input(1), std::ssize(axes) + 2);
  Value* y = node.Add(TransposedConv(std::move(plain)), {node.Input(0), weights});
  Value* bias = BiasOf(node, y->fact.dims()[1]);
  return bias != nullptr ? AddBias(node, y, bias) : y;
}

Outputs ImportConvTranspose(NodeContext& node) {
  Value* x = node.Input(0);
  Value* weights = node.Input(1);
  const auto groups = node.Get<int64_t>("group", 1);
  const Window window = ReadWindow(node, KernelOf(node));
  const std::vector<TransposedAxis> axes = PlanAxes(node, window);
  RequireTransposedWeights(x->fact, weights->fact, groups, axes);
  const int64_t group_filters = weights->fact.dims()[1].value();
  if (SuitsPatches(x->fact, groups, group_filters, axes)) return {AddPatches(node, axes)};
  const int64_t phases = ElementCount(window.strides);
  Value* y =
      node.Add(Conv(PhaseWindow(axes), groups), {x, PhaseWeights(node, weights, groups, axes)});
  if (Value* bias = BiasOf(node, groups * group_filters)) {
    bias = ReshapeToSizes(node, bias, {groups, 1, group_filters});
    bias = ExpandTo(node, bias, node.Integers({groups, phases, group_filters}));
    y = AddBias(node, y, ReshapeToSizes(node, bias, {-1}));
  }
  if (phases > 1) y = Interleave(node, y, groups, group_filters, window.strides);
  int64_t place = 2;
  for (const TransposedAxis& axis : axes) y = Crop(node, y, place++, axis, window.padding);
  return {y};
}

constexpr Operator kOperators[] = {
    {"ConvTranspose", ImportConvTranspose},
};

}  // namespace

std::span<const Operator> TransposedConvolutionOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
