#include "ops/pool.h"

#include <algorithm>

#include "base/strides.h"
#include "base/type_dispatch.h"
#include "ops/extremes.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

using MaxPoolTypes = FloatTypes::With<int8_t, uint8_t, int16_t, uint16_t>;
using AveragedTypes = FloatTypes::With<int32_t>;

Dims PooledShape(Facts inputs, const Window& window, bool takes_maxima) {
  RequireInputCount(inputs, 1, 1);
  const Fact& x = *inputs[0];
  RIDGELINE_REQUIRE(IsFloat(x.type) || (takes_maxima ? MaxPoolTypes::Contains(x.type)
                                                     : AveragedTypes::Contains(x.type)),
                    "cannot pool elements of type {}", NameOf(x.type));
  return window.OutputShape(x);
}

// Calls visit(output, input), with indices into the whole tensors, for each tap inside `x`.
template <class Visitor>
void ForEachTap(const Window& window, const Tensor& x, const Tensor& out, const Visitor& visit) {
  const std::vector<TapRun> runs = window.Runs(x.shape());
  const int64_t stride = window.strides.back();
  const int64_t planes = x.shape()[0] * x.shape()[1];
  for (int64_t plane = 0; plane < planes; ++plane) {
    const int64_t output = plane * (out.size() / planes);
    const int64_t input = plane * (x.size() / planes);
    for (const TapRun& run : runs) {
      for (int64_t i = 0; i < run.count; ++i) {
        visit(output + run.output + i, input + run.input + i * stride);
      }
    }
  }
}

// What each sum of one channel is divided by.
std::vector<double> Divisors(const Pool& pool, const Shape& input) {
  std::vector<double> divisors = {1};
  for (size_t index = 0; index < pool.window.rank(); ++index) {
    const WindowAxis axis = pool.window.Resolve(index, input[index + 2]);
    for (const double outer : std::exchange(divisors, {})) {
      for (int64_t position = 0; position < axis.output; ++position) {
        divisors.push_back(outer * static_cast<double>(pool.Divisor(axis, position)));
      }
    }
  }
  return divisors;
}

template <class T>
void TakeMaxima(const Pool& pool, const Tensor& x, const Tensor& out) {
  const T* values = x.data<T>();
  T* best = out.data<T>();
  // An empty window gives the lowest finite value, while one of only minus infinities keeps that.
  std::fill_n(best, out.size(), std::numeric_limits<T>::lowest());
  ForEachTap(pool.window, x, out, [&](int64_t output, int64_t) { best[output] = Lowest<T>(); });
  ForEachTap(pool.window, x, out, [&](int64_t output, int64_t input) {
    if (Beats(values[input], best[output], true)) best[output] = values[input];
  });
}

template <class T>
void TakeAverages(const Pool& pool, const Tensor& x, const Tensor& out) {
  const T* values = x.data<T>();
  std::vector<double> sums(out.size());
  ForEachTap(pool.window, x, out,
             [&](int64_t output, int64_t input) { sums[output] += values[input]; });
  const std::vector<double> divisors = Divisors(pool, x.shape());
  T* result = out.data<T>();
  for (size_t i = 0; i < sums.size(); ++i) {
    result[i] = static_cast<T>(sums[i] / divisors[i % divisors.size()]);
  }
}

}  // namespace

int64_t Pool::Divisor(const WindowAxis& axis, int64_t position) const {
  if (kind == Kind::kSum) return 1;
  const bool padded = kind == Kind::kPaddedAverage;
  const auto [first, end] = axis.TapsWithin(position, padded ? -axis.pad_begin : 0,
                                            axis.input + (padded ? axis.pad_end : 0));
  return std::max<int64_t>(end - first, 1);
}

std::string Pool::Attributes() const {
  constexpr const char* kNames[] = {"max", "average", "padded_average", "sum"};
  return fmt::format("{} {}", kNames[static_cast<int>(kind)], window.ToString());
}

std::vector<Fact> Pool::Infer(Facts inputs) const {
  Dims shape = PooledShape(inputs, window, kind == Kind::kMax);
  return {Fact{inputs[0]->type, std::move(shape)}};
}

void Pool::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const Tensor& x = inputs[0];
  if (kind == Kind::kMax) {
    Dispatch(MaxPoolTypes(), x.type(), [&]<class T>() { TakeMaxima<T>(*this, x, outputs[0]); });
  } else {
    Dispatch(AveragedTypes(), x.type(), [&]<class T>() { TakeAverages<T>(*this, x, outputs[0]); });
  }
}

std::string MaxPoolIndices::Attributes() const {
  return window.ToString() + (column_major ? " column_major" : "");
}

std::vector<Fact> MaxPoolIndices::Infer(Facts inputs) const {
  return {Fact{DataType::kI64, PooledShape(inputs, window, true)}};
}

void MaxPoolIndices::Compute(std::span<const Tensor> inputs,
                             std::span<const Tensor> outputs) const {
  const Tensor& x = inputs[0];
  const std::span indices(outputs[0].data<int64_t>(), outputs[0].size());
  std::ranges::fill(indices, -1);
  Dispatch(MaxPoolTypes(), x.type(), [&]<class T>() {
    const T* values = x.data<T>();
    ForEachTap(window, x, outputs[0], [&](int64_t output, int64_t input) {
      int64_t& best = indices[output];
      if (best < 0 || Beats(values[input], values[best], true)) best = input;
    });
  });
  if (!column_major) return;
  Axes order = RowMajorOrder(x.rank());
  std::reverse(order.begin() + 2, order.end());
  const Strides strides = DenseStrides(x.shape(), order);
  for (int64_t& index : indices) {
    if (index >= 0) index = OffsetOf(index, x.shape(), strides);
  }
}

}  // namespace ridgeline
