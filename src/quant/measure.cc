#include "quant/measure.h"

#include <cmath>

#include "ops/block_function.h"

namespace ridgeline::quant {

void Agreement::Add(const Tensor& exact, const Tensor& rounded) {
  if (exact.shape() != rounded.shape()) noise_ = HUGE_VAL;
  if (exact.shape() != rounded.shape() || exact.size() == 0) return;
  const auto as_floats = [](const Tensor& x) {
    return x.type() == DataType::kF32 ? x : Converted(x, DataType::kF32);
  };
  const Tensor sides[] = {as_floats(exact), as_floats(rounded)};
  const float* wanted = sides[0].data<float>();
  const float* actual = sides[1].data<float>();
  double signal = 0;
  double noise = 0;
  for (const double value : std::span(wanted, exact.size())) {
    const double error = *actual++ - value;
    if (!(std::abs(value) < 0x1p100)) continue;
    signal += value * value;
    noise += error * error;
  }
  signal_ += signal;
  noise_ += std::isnan(noise) ? HUGE_VAL : noise;
}

double Agreement::Snr() const { return noise_ == 0 ? HUGE_VAL : 10 * std::log10(signal_ / noise_); }

int64_t CountSaturated(const Tensor& exact, const Format& format) {
  if (exact.size() == 0) return 0;
  const Channelwise& step = format.step;
  const int64_t run =
      step.uniform() ? exact.size() : ElementCount(std::span(exact.shape()).last(-1 - step.axis));
  const std::span<const float> values(exact.data<float>(), exact.size());
  int64_t count = 0;
  for (size_t start = 0, channel = 0; start < values.size(); start += run) {
    const double low = (format.Least() - 0.5) * step[channel];
    const double high = (format.Greatest() + 0.5) * step[channel];
    for (const float value : values.subspan(start, run))
      count += value < low || value > high ? 1 : 0;
    channel = channel + 1 < step.values.size() ? channel + 1 : 0;
  }
  return count;
}

}  // namespace ridgeline::quant
