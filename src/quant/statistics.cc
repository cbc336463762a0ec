#include "quant/statistics.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "quant/masks.h"

namespace ridgeline::quant {
namespace {

constexpr int64_t kMaxChannels = 16384;

bool IsUsual(float x) { return std::abs(x) < 0x1p100F; }

}  // namespace

Statistics::Statistics(const Fact& fact, int64_t axis) : axis_(axis) {
  const Dim channels = axis != 0 ? fact.dims().end()[axis] : 1;
  if (channels.known() && channels.value() > 1 && channels.value() <= kMaxChannels) {
    peaks_ = {std::vector<double>(channels.value()), axis};
  }
  sums_.resize(peaks_.values.size());
  counts_.resize(peaks_.values.size());
}

int Statistics::ClassOf(float size) { return std::bit_cast<int32_t>(size) >> kClassShift; }

void Statistics::RaisePeaks(const std::vector<float>& peaks) {
  for (size_t channel = 0; channel < peaks.size(); ++channel) {
    const auto old_peak = static_cast<float>(peaks_.values[channel]);
    if (peaks[channel] <= old_peak) continue;
    peaks_.values[channel] = peaks[channel];
    const int rise = ClassOf(peaks[channel]) - ClassOf(old_peak);
    Counts moved = {};
    for (int i = 0; i < kClasses; ++i)
      moved[std::min(i + rise, kClasses - 1)] += counts_[channel][i];
    counts_[channel] = moved;
  }
}

void Statistics::Add(const Tensor& x) {
  if (x.size() == 0) return;
  const int64_t length = axis_ != 0 ? x.shape().end()[axis_] : x.size();
  const int64_t inner = axis_ != 0 ? ElementCount(std::span(x.shape()).last(-1 - axis_)) : 1;
  const int64_t step = peaks_.uniform() ? 0 : 1;
  const std::span<const float> values(x.data<float>(), x.size());
  std::vector<float> peaks(sums_.size());
  std::vector<double> squares(inner);
  double most_squares = 0;
  // In locals, and channel by channel, so that no sum waits for memory.
  float low = 0;
  float high = 0;
  float low_unmasked = 0;
  for (size_t start = 0; start < values.size(); start += length * inner) {
    std::ranges::fill(squares, 0);
    for (int64_t index = 0; index < length; ++index) {
      const float* run = &values[start + index * inner];
      float peak = peaks[index * step];
      double sum = 0;
      for (int64_t place = 0; place < inner; ++place) {
        const float value = run[place];
        if (!IsUsual(value)) {
          extreme = true;
          continue;
        }
        peak = std::max(peak, std::abs(value));
        sum += value;
        squares[place] += double{value} * value;
        high = std::max(high, value);
        low = std::min(low, value);
        if (value < low_unmasked && value > kMaskLevel) low_unmasked = value;
      }
      peaks[index * step] = peak;
      sums_[index * step] += sum;
    }
    for (const double row : squares) squares_ += row;
    most_squares = std::max(most_squares, std::ranges::max(squares));
  }
  least = std::min<double>(least, low);
  greatest = std::max<double>(greatest, high);
  least_unmasked = std::min<double>(least_unmasked, low_unmasked);
  RaisePeaks(peaks);
  std::vector<int> tops;
  for (const double peak : peaks_.values) tops.push_back(ClassOf(static_cast<float>(peak)));
  for (size_t start = 0; start < values.size(); start += length * inner) {
    for (int64_t index = 0; index < length; ++index) {
      const int top = tops[index * step];
      Counts& counts = counts_[index * step];
      for (const float value : values.subspan(start + index * inner, inner)) {
        if (IsUsual(value)) ++counts[std::min(top - ClassOf(std::abs(value)), kClasses - 1)];
      }
    }
  }
  const double peak = std::ranges::max(peaks);
  peak_moments_ = {peak_moments_[0] + peak, peak_moments_[1] + peak * peak};
  peak_squares_ += most_squares;
  samples_ += 1;
  values_ += static_cast<double>(x.size());
  rows_ += static_cast<double>(x.size()) / static_cast<double>(length);
}

double Statistics::SafeRange() const {
  const double count = std::max(samples_, 1.0);
  const double variance = peak_moments_[1] / count - std::pow(peak_moments_[0] / count, 2);
  return std::max(greatest, -least) * (1.05 + 1 / count) + 4 * std::sqrt(std::max(variance, 0.0));
}

Channelwise Statistics::Means() const {
  const double count = std::max(values_, 1.0) / static_cast<double>(sums_.size());
  return Channelwise{sums_, peaks_.axis} / Channelwise{{count}};
}

void Statistics::ForEachSize(FunctionRef<void(size_t, double, double)> visit) const {
  for (size_t channel = 0; channel < counts_.size(); ++channel) {
    const int top = ClassOf(static_cast<float>(peaks_[channel]));
    for (int below = 0; below < std::min(kClasses, top + 1); ++below) {
      if (counts_[channel][below] == 0) continue;
      const auto middle = std::bit_cast<float>((2 * (top - below) + 1) << (kClassShift - 1));
      visit(channel, below + 1 < kClasses ? std::min<double>(middle, peaks_[channel]) : 0,
            static_cast<double>(counts_[channel][below]));
    }
  }
}

}  // namespace ridgeline::quant
