#include "verify/compare.h"

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <utility>

#include "base/type_dispatch.h"
#include "compare/agreement.h"
#include "ops/block_function.h"

namespace ridgeline {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Comparison Measure(const std::string& name, const Tensor& actual, const Tensor& expected) {
  compare::Agreement agreement;
  agreement.Add(actual, expected, /*sample=*/0);
  TensorComparison figures;
  agreement.Report(figures);
  return {name, figures.max_error, figures.snr.value()};
}

// Doubles cannot tell large integers apart.
bool SameBits(const Tensor& a, const Tensor& b, int64_t index) {
  const size_t size = SizeOf(a.type());
  return std::memcmp(a.raw_data() + index * size, b.raw_data() + index * size, size) == 0;
}

std::string DescribeElement(const Tensor& actual, const Tensor& expected, int64_t index) {
  Shape position = actual.shape();
  int64_t rest = index;
  for (auto size = position.rbegin(); size != position.rend(); ++size) {
    rest /= std::exchange(*size, rest % *size);
  }
  return fmt::format("{} is {}, not {}", ToString(position),
                     PreviewElements(actual.View({}, {}, index), 1),
                     PreviewElements(expected.View({}, {}, index), 1));
}

}  // namespace

Comparison Compare(const std::string& name, const Tensor& actual, const Tensor& expected,
                   const Tolerances& tolerances) {
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return {name, kInfinity, -kInfinity,
            fmt::format("it is {}{}, not {}{}", NameOf(actual.type()), ToString(actual.shape()),
                        NameOf(expected.type()), ToString(expected.shape()))};
  }
  if (IsComplex(actual.type())) return Compare(name, actual.Parts(), expected.Parts(), tolerances);
  const Tensor got = Converted(actual, DataType::kF64);
  const Tensor wanted = Converted(expected, DataType::kF64);
  Comparison result = Measure(name, actual, expected);
  int64_t wrong = 0;
  int64_t first_wrong = 0;
  for (int64_t i = 0, count = got.size(); i < count; ++i) {
    const double value = wanted.data<double>()[i];
    const double error = compare::Distance(got.data<double>()[i], value);
    const double size = std::isfinite(value) ? std::abs(value) : 0;
    const bool close =
        IsFloat(actual.type())
            ? error < kInfinity && error <= tolerances.absolute + tolerances.relative * size
            : SameBits(actual, expected, i);
    if (!close && wrong++ == 0) first_wrong = i;
  }
  if (wrong > 0) {
    result.problem = fmt::format("{} of {} values differ; {}", wrong, got.size(),
                                 DescribeElement(actual, expected, first_wrong));
  } else if (result.snr < tolerances.min_snr) {
    result.problem = fmt::format("the SNR is {:.1f} dB, under {}", result.snr, tolerances.min_snr);
  }
  return result;
}

}  // namespace ridgeline
