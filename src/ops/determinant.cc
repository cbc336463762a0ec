#include "ops/determinant.h"

#include <algorithm>
#include <cmath>

#include "base/type_dispatch.h"
#include "ops/block_function.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

// Pairs of columns let the compiler vectorise.
void SubtractMultiple(double* row, const double* top, double factor, int64_t count) {
  for (; count >= 2; count -= 2, row += 2, top += 2) {
    const double pair[] = {row[0] - factor * top[0], row[1] - factor * top[1]};
    row[0] = pair[0];
    row[1] = pair[1];
  }
  if (count > 0) *row -= factor * *top;
}

// Gaussian elimination with partial pivoting, which overwrites the matrix. The product's exponent
// is kept apart, so that only the result can overflow.
double Eliminate(double* matrix, int64_t size) {
  double fraction = 1;
  int exponent = 0;
  for (int64_t step = 0; step < size; ++step) {
    double* top = matrix + step * size;
    double* pivot = top;
    for (int64_t i = step + 1; i < size; ++i) {
      double* row = matrix + i * size;
      if (std::isnan(row[step]) || std::abs(row[step]) > std::abs(pivot[step])) pivot = row;
    }
    if (pivot != top) std::swap_ranges(top, top + size, pivot);
    int shift = 0;
    fraction = std::frexp(fraction * (pivot != top ? -top[step] : top[step]), &shift);
    exponent += shift;
    for (int64_t i = step + 1; i < size && top[step] != 0; ++i) {
      double* row = matrix + i * size;
      SubtractMultiple(row + step + 1, top + step + 1, row[step] / top[step], size - step - 1);
    }
  }
  return std::ldexp(fraction, exponent);
}

}  // namespace

std::vector<Fact> Determinant::Infer(Facts inputs) const {
  RequireInputCount(inputs, 1, 1);
  const Fact& x = *inputs[0];
  RIDGELINE_REQUIRE(IsFloat(x.type), "it is not defined for {}", NameOf(x.type));
  if (!x.shape) return {{x.type}};
  RIDGELINE_REQUIRE(x.rank() >= 2 && !Conflict(x.dims().back(), x.dims()[x.rank() - 2]),
                    "it needs square matrices, not {}", x.ToString());
  return {{x.type, Dims(x.dims().begin(), x.dims().end() - 2)}};
}

void Determinant::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const Tensor& x = inputs[0];
  const int64_t size = x.shape().back();
  const size_t bytes = SizeOf(x.type());
  std::vector<double> matrix(size * size);
  for (int64_t i = 0, count = outputs[0].size(); i < count; ++i) {
    CastElements(x.raw_data() + i * matrix.size() * bytes, x.type(), matrix.data(), DataType::kF64,
                 size * size);
    const double result = Eliminate(matrix.data(), size);
    CastElements(&result, DataType::kF64, outputs[0].raw_data() + i * bytes, x.type(), 1);
  }
}

}  // namespace ridgeline
