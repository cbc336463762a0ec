#include "ops/conv.h"

#include <algorithm>

#include "base/type_dispatch.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

void RequireWeights(const Conv& conv, const Fact& x, const Fact& weights) {
  const Dims& dims = weights.dims();
  const std::vector<int64_t>& kernel = conv.window.kernel;
  RIDGELINE_REQUIRE(dims.size() == kernel.size() + 2 &&
                        std::equal(kernel.begin(), kernel.end(), dims.begin() + 2,
                                   [](int64_t a, const Dim& b) { return !Conflict(a, b); }),
                    "weights {} do not have the kernel's shape {}", weights.ToString(),
                    ToString(kernel));
  RIDGELINE_REQUIRE(!dims[0].known() || dims[0].value() % conv.groups == 0,
                    "the filters of weights {} do not divide into {} groups", weights.ToString(),
                    conv.groups);
  const Dim channels = dims[1] * conv.groups;
  RIDGELINE_REQUIRE(!x.shape || !Conflict(x.dims()[1], channels),
                    "weights {} with groups={} need {} input channels, but the input is {}",
                    weights.ToString(), conv.groups, channels.ToString(), x.ToString());
}

template <class T>
void AddChannel(const std::vector<TapRun>& runs, int64_t stride, const T* x, const T* weights,
                double* sums) {
  for (const TapRun& run : runs) {
    const double weight = weights[run.tap];
    for (int64_t i = 0; i < run.count; ++i) {
      sums[run.output + i] += weight * x[run.input + i * stride];
    }
  }
}

}  // namespace

std::string Conv::Attributes() const {
  return fmt::format("{} groups={}", window.ToString(), groups);
}

std::vector<Fact> Conv::Infer(Facts inputs) const {
  RequireInputCount(inputs, 2, 2);
  const Fact& x = *inputs[0];
  const Fact& weights = *inputs[1];
  RIDGELINE_REQUIRE(IsFloat(x.type) && x.type == weights.type,
                    "cannot convolve {} with {}: they must be floats of one type", x.ToString(),
                    weights.ToString());
  RIDGELINE_REQUIRE(groups > 0, "the number of groups must be positive, not {}", groups);
  Dims shape = window.OutputShape(x);
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    RIDGELINE_REQUIRE(shape[axis + 2] != 0 || window.padding != Window::Padding::kExplicit ||
                          x.dims()[axis + 2] == 0,
                      "the kernel spans more than the padded input {} on spatial axis {}",
                      x.ToString(), axis);
  }
  if (weights.shape) RequireWeights(*this, x, weights);
  shape[1] = weights.shape ? weights.dims()[0] : Dim::Unknown();
  return {Fact{x.type, std::move(shape)}};
}

void Conv::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const Tensor& x = inputs[0];
  const Tensor& weights = inputs[1];
  const Tensor& out = outputs[0];
  const int64_t filters = weights.shape()[0];
  const int64_t channels = weights.shape()[1];
  const int64_t taps = ElementCount(window.kernel);
  const int64_t area = ElementCount(std::span(x.shape()).subspan(2));
  const std::vector<TapRun> runs = window.Runs(x.shape());
  std::vector<double> sums(ElementCount(std::span(out.shape()).subspan(2)));
  Dispatch(FloatTypes(), x.type(), [&]<class T>() {
    T* result = out.data<T>();
    for (int64_t plane = 0; plane < out.shape()[0] * filters; ++plane) {
      const int64_t first_channel = plane / (filters / groups) * channels;
      std::ranges::fill(sums, 0);
      for (int64_t channel = 0; channel < channels; ++channel) {
        AddChannel(runs, window.strides.back(), x.data<T>() + (first_channel + channel) * area,
                   weights.data<T>() + (plane % filters * channels + channel) * taps, sums.data());
      }
      result = std::copy(sums.begin(), sums.end(), result);
    }
  });
}

}  // namespace ridgeline
