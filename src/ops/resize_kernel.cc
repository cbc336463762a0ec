// The plain kernel of Resize, which applies the tables one axis at a time.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/strided_copy.h"
#include "base/type_dispatch.h"
#include "ops/block_function.h"
#include "ops/extremes.h"
#include "ops/resize.h"

namespace ridgeline {
namespace {

// Integers are rounded, and saturate.
template <class T>
T FromDouble(double value) {
  if constexpr (std::is_integral_v<T>) {
    if (value >= static_cast<double>(Highest<T>())) return Highest<T>();
    return value > static_cast<double>(Lowest<T>()) ? static_cast<T>(std::nearbyint(value))
                                                    : Lowest<T>();
  } else {
    return static_cast<T>(value);
  }
}

Tensor FromDoubles(const Tensor& x, DataType type) {
  Tensor result(type, x.shape());
  Dispatch(NumberTypes::With<bool>(), type, [&]<class T>() {
    std::transform(x.data<double>(), x.data<double>() + x.size(), result.data<T>(), FromDouble<T>);
  });
  return result;
}

// With one tap this copies elements of any type. With more, `x` holds doubles.
Tensor ResizeAxis(const Tensor& x, size_t axis, int64_t size, const ResizeTable& table) {
  Shape shape = x.shape();
  const int64_t input = std::exchange(shape[axis], size);
  const int64_t inner = ElementCount(std::span(shape).subspan(axis + 1));
  const size_t bytes = inner * SizeOf(x.type());
  Tensor out(x.type(), shape);
  const int64_t rows = out.size() / inner;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first_source = row / size * input;
    const int64_t first_tap = row % size * table.taps;
    if (table.taps == 1) {
      std::memcpy(out.raw_data() + row * bytes,
                  x.raw_data() + (first_source + table.indices[first_tap]) * bytes, bytes);
      continue;
    }
    double* sums = out.data<double>() + row * inner;
    std::fill_n(sums, inner, 0);
    for (int64_t tap = first_tap; tap < first_tap + table.taps; ++tap) {
      const double* source = x.data<double>() + (first_source + table.indices[tap]) * inner;
      for (int64_t i = 0; i < inner; ++i) sums[i] += table.weights[tap] * source[i];
    }
  }
  return out;
}

void Extrapolate(const std::vector<ResizeTable>& tables, double value, const Tensor& out) {
  const Tensor fill = FromDoubles(Tensor::From<double>({}, {value}), out.type());
  const Strides strides = RowMajorStrides(out.shape());
  for (size_t axis = 0; axis < tables.size(); ++axis) {
    Shape slab = out.shape();
    slab[axis] = 1;
    for (const int64_t position : tables[axis].extrapolated) {
      CopyElements(fill, out.View(slab, strides, position * strides[axis]));
    }
  }
}

}  // namespace

void Resize::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const Tensor& x = inputs[kX];
  const Tensor& out = outputs[0];
  const std::vector<ResizeTable> tables = Tables(x.shape(), inputs[kTarget], inputs[kRegion]);
  Tensor result = mode == Mode::kNearest ? x : Converted(x, DataType::kF64);
  // Shrinking first keeps every step no larger than the input or the output.
  for (const bool growing : {false, true}) {
    for (size_t axis = tables.size(); axis-- > 0;) {
      const int64_t size = out.shape()[axis];
      if (tables[axis].identity || growing != (size > x.shape()[axis])) continue;
      result = ResizeAxis(result, axis, size, tables[axis]);
    }
  }
  CopyElements(mode == Mode::kNearest ? result : FromDoubles(result, out.type()), out);
  Extrapolate(tables, extrapolation, out);
}

}  // namespace ridgeline
