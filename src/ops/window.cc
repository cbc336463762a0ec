#include "ops/window.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/check.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

void RequireEntries(const char* name, const std::vector<int64_t>& values, size_t count,
                    int64_t least) {
  RIDGELINE_REQUIRE(values.size() == count, "{} {} must have one entry for each of {} spatial axes",
                    name, ToString(values), count);
  for (const int64_t value : values) {
    RIDGELINE_REQUIRE(value >= least && value <= Window::kMaxSize,
                      "{} {} must lie between {} and {}", name, ToString(values), least,
                      Window::kMaxSize);
  }
}

// The i in [0, count) for which start + i * step lies in [begin, end).
std::pair<int64_t, int64_t> StepsWithin(int64_t start, int64_t step, int64_t count, int64_t begin,
                                        int64_t end) {
  const auto first_from = [&](int64_t bound) {
    return std::min(count, CeilDivide(std::max<int64_t>(bound - start, 0), step));
  };
  return {first_from(begin), first_from(end)};
}

// Finds the taps from the outputs, so that those which only ever read padding cost nothing.
std::vector<TapRun> AxisRuns(const WindowAxis& axis) {
  std::vector<TapRun> runs;
  int64_t tap = 0;
  for (int64_t position = axis.output; position-- > 0;) {
    const auto [first_tap, end_tap] = axis.TapsWithin(position, 0, axis.input);
    for (tap = std::max(tap, first_tap); tap < end_tap; ++tap) {
      const int64_t start = tap * axis.dilation - axis.pad_begin;
      const auto [first, end] = StepsWithin(start, axis.stride, axis.output, 0, axis.input);
      runs.push_back({tap, first, start + first * axis.stride, end - first});
    }
  }
  return runs;
}

}  // namespace

std::pair<int64_t, int64_t> WindowAxis::TapsWithin(int64_t position, int64_t begin,
                                                   int64_t end) const {
  return StepsWithin(position * stride - pad_begin, dilation, kernel, begin, end);
}

void Window::Validate() const {
  RIDGELINE_REQUIRE(rank() > 0 && rank() <= kMaxRank - 2,
                    "a window needs 1 to {} spatial axes, not {}", kMaxRank - 2, rank());
  RequireEntries("kernel sizes", kernel, rank(), 1);
  RequireEntries("strides", strides, rank(), 1);
  RequireEntries("dilations", dilations, rank(), 1);
  RequireEntries("pads", pads_begin, rank(), 0);
  RequireEntries("pads", pads_end, rank(), 0);
  ElementCount(kernel);
}

Dim Window::OutputSize(size_t axis, const Dim& input) const {
  const int64_t stride = strides[axis];
  if (padding != Padding::kExplicit) return DivideUp(input, stride);
  const int64_t extent = (kernel[axis] - 1) * dilations[axis] + 1;
  const Dim padded = input + (pads_begin[axis] + pads_end[axis]);
  Dim size = FloorDivide(padded - extent + (ceil_mode ? stride - 1 : 0), stride) + 1;
  RIDGELINE_REQUIRE(!size.known() || size.value() >= 0,
                    "the kernel spans {} on spatial axis {}, but the padded input has only {}",
                    extent, axis, padded.ToString());
  if (!ceil_mode) return size;
  // No window starts in the padding at the end.
  return Min(size, DivideUp(input + pads_begin[axis], stride));
}

Dims Window::OutputShape(const Fact& x) const {
  Validate();
  Dims shape = x.shape ? *x.shape : UnknownDims(rank() + 2);
  RIDGELINE_REQUIRE(shape.size() == rank() + 2, "kernel {} needs an input of rank {}, not {}",
                    ridgeline::ToString(kernel), rank() + 2, x.ToString());
  for (size_t axis = 0; axis < rank(); ++axis) shape[axis + 2] = OutputSize(axis, shape[axis + 2]);
  return shape;
}

WindowAxis Window::Resolve(size_t axis, int64_t input) const {
  WindowAxis result{.input = input,
                    .output = OutputSize(axis, input).value(),
                    .kernel = kernel[axis],
                    .stride = strides[axis],
                    .dilation = dilations[axis],
                    .pad_begin = pads_begin[axis],
                    .pad_end = pads_end[axis]};
  if (padding == Padding::kExplicit) return result;
  const int64_t total =
      std::max<int64_t>((result.output - 1) * result.stride + result.extent() - input, 0);
  result.pad_begin = padding == Padding::kSameUpper ? total / 2 : total - total / 2;
  result.pad_end = total - result.pad_begin;
  return result;
}

std::vector<TapRun> Window::Runs(const Shape& input) const {
  std::vector<TapRun> runs(1);
  for (size_t index = 0; index < rank(); ++index) {
    const WindowAxis axis = Resolve(index, input[index + 2]);
    const std::vector<TapRun> inner_runs = AxisRuns(axis);
    const int64_t outer_stride = index > 0 ? strides[index - 1] : 0;
    for (const TapRun& outer : std::exchange(runs, {})) {
      for (int64_t i = 0; i < outer.count; ++i) {
        for (const TapRun& inner : inner_runs) {
          runs.push_back(
              {outer.tap * axis.kernel + inner.tap, (outer.output + i) * axis.output + inner.output,
               (outer.input + i * outer_stride) * axis.input + inner.input, inner.count});
        }
      }
    }
  }
  return runs;
}

std::string Window::ToString() const {
  using ridgeline::ToString;
  const std::string pads = padding == Padding::kSameUpper ? "same_upper"
                           : padding == Padding::kSameLower
                               ? "same_lower"
                               : ToString(pads_begin) + ToString(pads_end);
  return fmt::format("kernel={} strides={} dilations={} pads={}{}", ToString(kernel),
                     ToString(strides), ToString(dilations), pads, ceil_mode ? " ceil_mode" : "");
}

}  // namespace ridgeline
