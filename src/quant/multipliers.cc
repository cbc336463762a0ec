#include "quant/multipliers.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/rescale.h"

namespace ridgeline::quant {
namespace {

constexpr int kMultiplierBits = 15;
constexpr int kMaxShift = 46;
constexpr double kLargestTerm = 0x1p59;

// mantissa * 2^exponent, with an odd mantissa unless it is zero.
struct Dyadic {
  Dyadic(double value, double bound) {
    value = std::clamp(value, -kLargestTerm / bound, kLargestTerm / bound);
    if (value == 0) return;
    exponent = std::ilogb(value) + 1 - kMultiplierBits;
    mantissa = std::llround(std::ldexp(value, -exponent));
    const int zeros = std::countr_zero(static_cast<uint64_t>(mantissa));
    mantissa >>= zeros;
    exponent += zeros;
  }

  double Times(int shift) const { return std::ldexp(mantissa, exponent + shift); }
  // The most that it can be shifted and stay under 2^bits.
  int Room(int bits) const { return mantissa == 0 ? kMaxShift : bits - 1 - std::ilogb(Times(0)); }

  int64_t mantissa = 0;
  int exponent = 0;
};

RescaleTerms<int64_t> TermsOf(double ratio, double bound, double other_ratio, double bias) {
  constexpr double kOtherBound = 32768;
  const Dyadic x(ratio, bound);
  const Dyadic other(other_ratio, kOtherBound);
  bias = std::clamp(bias, -kLargestTerm, kLargestTerm);
  const double largest =
      std::abs(x.Times(0)) * bound + std::abs(other.Times(0)) * kOtherBound + std::abs(bias) + 1;
  // As much as makes both multipliers whole; but one that dwarfs the other leaves it fewer bits,
  // so that 32-bit multipliers will do.
  const int shift =
      std::max(0, std::min({-std::min(x.exponent, other.exponent), kMaxShift,
                            60 - std::ilogb(largest), std::max(32, x.Room(30)), other.Room(44)}));
  return {std::llround(x.Times(shift)), std::llround(other.Times(shift)),
          std::llround(std::ldexp(bias, shift)) + (int64_t{1} << shift >> 1), shift};
}

}  // namespace

Tensor RescaleParameters(const RealRescale& real) {
  const auto channels = std::ssize((real.ratio + real.other_ratio + real.bias).values);
  Tensor parameters(DataType::kI64, {channels, 4});
  auto* terms = reinterpret_cast<RescaleTerms<int64_t>*>(parameters.raw_data());
  for (int64_t c = 0; c < channels; ++c) {
    terms[c] = TermsOf(real.ratio[c], real.bound, real.other_ratio[c], real.bias[c]);
  }
  return parameters;
}

}  // namespace ridgeline::quant
