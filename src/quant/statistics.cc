#include "quant/statistics.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "quant/masks.h"

namespace ridgeline::quant {
namespace {

constexpr int64_t kMaxChannels = 16384;

bool IsUsual(float x) { return std::abs(x) < 0x1p100F; }

// Calls visit(index along the axis, place in the row's slab, x) for each element of `slab`.
template <class Visit>
void ForEachElement(const float* slab, int64_t length, int64_t inner, const Visit& visit) {
  for (int64_t index = 0; index < length; ++index) {
    for (int64_t place = 0; place < inner; ++place) visit(index, place, *slab++);
  }
}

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
  for (size_t start = 0; start < values.size(); start += length * inner) {
    std::ranges::fill(squares, 0);
    ForEachElement(&values[start], length, inner, [&](int64_t index, int64_t place, float value) {
      if (!IsUsual(value)) return void(extreme = true);
      peaks[index * step] = std::max(peaks[index * step], std::abs(value));
      sums_[index * step] += value;
      squares[place] += double{value} * value;
      if (value > greatest) greatest = value;
      if (value < least) least = value;
      if (value < least_unmasked && value > kMaskLevel) least_unmasked = value;
    });
    for (const double row : squares) squares_ += row;
    most_squares = std::max(most_squares, std::ranges::max(squares));
  }
  RaisePeaks(peaks);
  std::vector<int> tops;
  for (const double peak : peaks_.values) tops.push_back(ClassOf(static_cast<float>(peak)));
  for (size_t start = 0; start < values.size(); start += length * inner) {
    ForEachElement(&values[start], length, inner, [&](int64_t index, int64_t, float value) {
      const int below = tops[index * step] - ClassOf(std::abs(value));
      if (IsUsual(value)) ++counts_[index * step][std::min(below, kClasses - 1)];
    });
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
