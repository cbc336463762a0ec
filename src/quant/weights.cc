#include "quant/weights.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/check.h"
#include "ops/block_function.h"
#include "ops/conv.h"

namespace ridgeline::quant {
namespace {

// To the nearest, without a call to the C library.
float Rounded(float x, float greatest) {
  constexpr float kRounder = 0x1.8p23F;
  return std::clamp(x, -greatest, greatest) + kRounder - kRounder;
}

// Rounds the taps of one window, which count in units. Neighbouring pixels are alike, so the errors
// should also cancel: those nearest to a tie go the other way until their sum is within a half.
// Returns that sum.
float RoundWindow(std::span<float> taps, float greatest, std::vector<float>& errors) {
  errors.clear();
  float sum = 0;
  for (float& tap : taps) {
    const float exact = std::exchange(tap, Rounded(tap, greatest));
    sum += errors.emplace_back(tap - exact);
  }
  while (taps.size() > 1 && std::abs(sum) > 0.5F) {
    const float sign = sum > 0 ? 1 : -1;
    const auto worst =
        std::ranges::max_element(errors, {}, [&](float error) { return sign * error; });
    float& tap = taps[worst - errors.begin()];
    if (std::abs(tap - sign) > greatest || sign * *worst > 0.5F) break;
    tap -= sign;
    *worst -= sign;
    sum -= sign;
  }
  return sum;
}

// With few bits, it pays to clip the largest weights.
double LeastErrorUnit(std::span<const float> column, double widest, float greatest,
                      const QuantizeOptions& options) {
  double best = widest;
  double least_error = HUGE_VAL;
  for (int narrowing = 0; narrowing <= 12; ++narrowing) {
    const auto unit =
        static_cast<float>(AllowedStep(widest * std::exp2(-narrowing / 8.0), options));
    double error = 0;
    for (const float weight : column) {
      const double difference = Rounded(weight / unit, greatest) * unit - weight;
      error += difference * difference;
    }
    if (error < least_error) std::tie(best, least_error) = std::pair(unit, error);
  }
  return best;
}

double UnitOf(std::span<const float> column, int bits, double norm_limit,
              const QuantizeOptions& options) {
  const auto greatest = static_cast<float>((1 << (bits - 1)) - 1);
  float peak = 0;
  double squares = 0;
  for (const float weight : column) {
    peak = std::max(peak, std::abs(weight));
    squares += double{weight} * weight;
  }
  if (!std::isfinite(squares)) return squares;
  const double unit = std::max<double>(peak / greatest, std::sqrt(squares) / norm_limit);
  return bits < 8 ? LeastErrorUnit(column, unit, greatest, options) : unit;
}

// With a row for each output channel.
Tensor ByChannel(const Tensor& weights, bool is_conv) {
  if (is_conv) return weights;
  return weights.View({weights.shape()[1], weights.shape()[0]},
                      {weights.strides()[1], weights.strides()[0]});
}

}  // namespace

QuantizedWeights QuantizeWeights(const Scheme& scheme, size_t layer, const Channelwise& input,
                                 const Channelwise& least_unit) {
  const Layer& product = scheme.layers[layer];
  const auto* conv = product.head->op->As<Conv>();
  const int bits = scheme.widths[layer]->weights;
  const auto greatest = static_cast<float>((1 << (bits - 1)) - 1);
  const double norm_limit = scheme.WeightNormLimit(layer);
  const Tensor rows = ByChannel(product.weights, conv != nullptr).Copy();
  const int64_t channels = rows.shape()[0];
  const int64_t depth = rows.size() / channels;
  const int64_t taps = depth / rows.shape()[1];
  const int64_t group_size = conv != nullptr ? channels / conv->groups : channels;
  Channelwise means;
  if (scheme.options.correct_bias && product.is_product()) {
    const Statistics& x = scheme.calibration.at(product.inputs[0]);
    if (x.peaks().axis == product.DepthAxis(0)) means = x.Means() / input;
  }
  const Channelwise zeros = {std::vector<double>(channels), channels > 1 ? product.axis : 0};
  QuantizedWeights result{{}, zeros, zeros + product.offset};
  std::vector<float> errors;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const std::span column(rows.data<float>() + channel * depth, depth);
    const int64_t first_input = channel / group_size * rows.shape()[1];
    for (int64_t c = 0; c < rows.shape()[1]; ++c) {
      const auto factor = static_cast<float>(product.gain[channel] * input[first_input + c]);
      for (float& weight : column.subspan(c * taps, taps)) weight *= factor;
    }
    const double exact = UnitOf(column, bits, norm_limit, scheme.options);
    RIDGELINE_REQUIRE(std::isfinite(exact), "the weights of {} are not finite",
                      product.head->Describe());
    const double unit = AllowedStep(std::max(exact, least_unit[channel]), scheme.options);
    double error = 0;
    for (float& weight : column) weight *= static_cast<float>(1 / unit);
    for (int64_t c = 0; c < rows.shape()[1]; ++c) {
      error += RoundWindow(column.subspan(c * taps, taps), greatest, errors) * unit *
               means[first_input + c];
    }
    result.unit.values[channel] = unit;
    result.offset.values[channel] -= error;
  }
  const Tensor integers = Converted(rows, bits == 16 ? DataType::kI16 : DataType::kI8);
  result.integers = ByChannel(integers, conv != nullptr);
  return result;
}

}  // namespace ridgeline::quant
