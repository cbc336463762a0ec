// What calibration keeps of a tensor's values. Its size does not depend on how many there were.
#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "base/function_ref.h"
#include "passes/channelwise.h"

namespace ridgeline::quant {

class Statistics {
 public:
  // A row runs along `axis`, counted from the end; 0 means none. Its indices are channels with
  // figures of their own if `fact` fixes how many there are.
  Statistics(const Fact& fact, int64_t axis);

  // `x` is row-major float32. Values that are not finite, or are over 2^100, only set `extreme`.
  void Add(const Tensor& x);

  int64_t axis() const { return axis_; }
  const Channelwise& peaks() const { return peaks_; }
  Channelwise Means() const;
  double UnmaskedPeak() const { return std::max(greatest, -least_unmasked); }

  // Of the rows' sums of squares: the mean, and the mean over the samples of the largest.
  double RowSquares() const { return squares_ / std::max(rows_, 1.0); }
  double PeakRowSquares() const { return peak_squares_ / std::max(samples_, 1.0); }

  // A size that new samples will seldom pass. It is further above the peak if there were few
  // samples, or if their own peaks differ much.
  double SafeRange() const;

  // Calls visit(channel, size, count) for each class of absolute values, which are 4% wide.
  void ForEachSize(FunctionRef<void(size_t channel, double size, double count)> visit) const;

  double least = 0;
  double greatest = 0;
  double least_unmasked = 0;
  bool extreme = false;

 private:
  // A class is the top bits of a float. A channel counts these, down from its peak's.
  static constexpr int kClassShift = 19;
  static constexpr int kClasses = 192;

  using Counts = std::array<uint64_t, kClasses>;

  static int ClassOf(float size);
  void RaisePeaks(const std::vector<float>& peaks);

  int64_t axis_;
  Channelwise peaks_;
  std::vector<double> sums_;
  std::vector<Counts> counts_;
  double values_ = 0;
  double samples_ = 0;
  double rows_ = 0;
  double squares_ = 0;
  double peak_squares_ = 0;
  std::array<double, 2> peak_moments_ =
      {};  // The sums of the samples' peaks, and of their squares.
};

using Calibration = std::unordered_map<const Value*, Statistics>;

}  // namespace ridgeline::quant
