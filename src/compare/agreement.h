// How far tensors agree with those that were expected.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "ridgeline/compare.h"

namespace ridgeline::compare {

// Infinite unless both are finite, or they are the same infinity, or both NaN.
template <class T>
T Distance(T actual, T expected) {
  const T distance = std::abs(actual - expected);
  if (std::isfinite(distance)) return distance;
  const bool same = actual == expected || (std::isnan(actual) && std::isnan(expected));
  return same ? 0 : std::numeric_limits<T>::infinity();
}

// Sums of squares: of the finite expected values, and of the distances.
template <class T>
struct Power {
  template <class Other>
  void operator+=(const Power<Other>& other) {
    signal += other.signal;
    noise += other.noise;
  }

  double Snr() const {
    if (noise == 0) return std::numeric_limits<double>::infinity();
    return static_cast<double>(10 * (std::log10(signal) - std::log10(noise)));
  }

  T signal = 0;
  T noise = 0;
};

enum class Channels : uint8_t { kLastAxis, kSecondAxis };

// A copy whose channels are innermost in memory, which Agreement reads in place.
Tensor CopyAsRows(const Tensor& tensor, Channels channels, Allocator& allocator);

// Sums up one tensor's agreement over any number of samples, whose shapes may differ.
class Agreement {
 public:
  Agreement() = default;
  // With `top1`, it also compares each row's largest channel.
  explicit Agreement(Channels channels, bool top1 = false) : channels_(channels), top1_(top1) {}

  Channels channels() const { return channels_; }
  int64_t top1_rows() const { return top1_rows_; }
  int64_t top1_equal() const { return top1_equal_; }

  // The two may have any types and strides, and may be sequences or absent optionals.
  void Add(const Tensor& actual, const Tensor& expected, int64_t sample);

  // Fills in all but the name, type and shape.
  void Report(TensorComparison& result) const;

 private:
  // Its range holds the square of any float64, and its precision any int64.
  using Total = Power<long double>;

  void AddTensors(const Tensor& actual, const Tensor& expected, int64_t sample);
  template <class T, class Wide>
  void AddRows(const Tensor& actual_rows, const Tensor& expected_rows, int64_t sample);
  template <class Wide>
  void AddChannels(const std::vector<Power<Wide>>& channels, int64_t axis);

  Channels channels_ = Channels::kLastAxis;
  bool top1_ = false;
  bool compared_ = false;
  TensorComparison counts_;  // With the worst channel of only those that are not kept.
  Total total_;
  std::vector<Total> kept_channels_;
  int64_t kept_axis_ = 0;
  int64_t top1_rows_ = 0;
  int64_t top1_equal_ = 0;
};

}  // namespace ridgeline::compare
