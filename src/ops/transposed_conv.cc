#include "ops/transposed_conv.h"

#include <algorithm>

#include "base/check.h"
#include "base/type_dispatch.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

// For each tap and input pixel, the output pixel that it goes to, or -1.
std::vector<int64_t> Targets(const TransposedConv& op, const Shape& input, const Shape& output) {
  const TransposedConv::Axis y = op.axes[0];
  const TransposedConv::Axis x = op.Horizontal();
  const int64_t width = ElementCount(std::span(input).subspan(3));
  const int64_t output_width = ElementCount(std::span(output).subspan(3));
  std::vector<int64_t> targets;
  for (int64_t tap = 0; tap < y.kernel * x.kernel; ++tap) {
    for (int64_t pixel = 0; pixel < input[2] * width; ++pixel) {
      const int64_t row = pixel / width * y.stride + tap / x.kernel - y.begin;
      const int64_t column = pixel % width * x.stride + tap % x.kernel - x.begin;
      const bool inside = row >= 0 && row < output[2] && column >= 0 && column < output_width;
      targets.push_back(inside ? row * output_width + column : -1);
    }
  }
  return targets;
}

}  // namespace

std::string TransposedConv::Attributes() const {
  std::string text;
  for (const Axis& axis : axes) {
    text += fmt::format("[kernel={} stride={} begin={} end={}]", axis.kernel, axis.stride,
                        axis.begin, axis.end);
  }
  return text;
}

std::vector<Fact> TransposedConv::Infer(Facts inputs) const {
  RequireInputCount(inputs, 2, 2);
  const Fact& x = *inputs[0];
  const Fact& weights = *inputs[1];
  Dims shape = x.shape ? x.dims() : UnknownDims(axes.size() + 2);
  const Dims sizes = weights.shape ? weights.dims() : UnknownDims(shape.size());
  RIDGELINE_REQUIRE(IsFloat(x.type) && x.type == weights.type && shape.size() == axes.size() + 2 &&
                        !Conflict(shape[1], sizes[0]),
                    "cannot convolve {} with {}: they need one float type, rank and channel count",
                    x.ToString(), weights.ToString());
  shape[1] = sizes.back();
  for (size_t i = 0; i < axes.size(); ++i) {
    Dim& size = shape[i + 2];
    RIDGELINE_REQUIRE(size != 0, "input {} is empty on spatial axis {}", x.ToString(), i);
    size = size * axes[i].stride + (axes[i].end - axes[i].begin);
    RIDGELINE_REQUIRE(!size.known() || size.value() > 0,
                      "the pads leave no output on spatial axis {}", i);
  }
  return {Fact{x.type, std::move(shape)}};
}

void TransposedConv::Compute(std::span<const Tensor> inputs,
                             std::span<const Tensor> outputs) const {
  const Tensor& x = inputs[0];
  const Tensor& out = outputs[0];
  const int64_t channels = x.shape()[1];
  const int64_t filters = out.shape()[1];
  const int64_t taps = axes[0].kernel * Horizontal().kernel;
  const int64_t area = ElementCount(std::span(x.shape()).subspan(2));
  const std::vector<int64_t> targets = Targets(*this, x.shape(), out.shape());
  // The first collects what falls outside.
  std::vector<double> sums(1 + ElementCount(std::span(out.shape()).subspan(2)));
  Dispatch(FloatTypes(), x.type(), [&]<class T>() {
    T* result = out.data<T>();
    for (int64_t plane = 0; plane < out.shape()[0] * filters; ++plane) {
      std::ranges::fill(sums, 0);
      for (int64_t step = 0; step < channels * taps; ++step) {
        const double weight = inputs[1].data<T>()[step * filters + plane % filters];
        const T* values = x.data<T>() + (plane / filters * channels + step / taps) * area;
        const int64_t* target = &targets[step % taps * area];
        for (int64_t i = 0; i < area; ++i) sums[1 + target[i]] += weight * values[i];
      }
      result = std::copy(sums.begin() + 1, sums.end(), result);
    }
  });
}

}  // namespace ridgeline
