#include "devices/cpu/interleaved_norm.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ridgeline::cpu {
namespace {

// The pixels are taken in bands of about this many elements, which stay in the first cache.
constexpr int64_t kBandSize = 4096;
constexpr int64_t kMinBandPixels = 16;

}  // namespace

// One pass finds each channel's mean and variance in each band. They are pooled for each group, and
// a second pass normalises.
class InterleavedNorm::Bound {
 public:
  Bound(const InterleavedNorm& norm, BindContext& context, const Shape& sections, BoundTail tail)
      : norm_(norm),
        images_(sections[0]),
        pixels_(sections[1]),
        group_channels_(sections[3]),
        channels_(sections[2] * sections[3]),
        band_pixels_(std::max(kMinBandPixels, kBandSize / channels_)),
        bands_(CeilDivide(pixels_, band_pixels_)),
        tail_(std::move(tail)),
        moments_(context, images_ * bands_ * 2 * channels_) {}

  void operator()(const Invocation& invocation) const {
    const Simd& simd = norm_.machine_.simd;
    const auto* in = invocation.Input<float>(0);
    float* moments = moments_.In(invocation);
    ForEachBand([&](int64_t band, int64_t first, int64_t count) {
      simd.measure_columns(in + first * channels_, count, channels_,
                           moments + band * 2 * channels_);
    });
    for (int64_t image = 0; image < images_; ++image) {
      for (int64_t channel = 0; channel < channels_; channel += group_channels_) {
        PoolGroup(moments + image * bands_ * 2 * channels_ + channel);
      }
    }
    ForEachBand([&](int64_t band, int64_t first, int64_t count) {
      const float* means = moments + (band - band % bands_) * 2 * channels_;
      float* out = invocation.Output<float>() + first * channels_;
      simd.normalize_columns(in + first * channels_, out, count, channels_, means);
      tail_.Finish(invocation, out, channels_, first, 0, count, channels_);
    });
  }

 private:
  int64_t PixelsIn(int64_t band) const {
    return std::min(band_pixels_, pixels_ - band * band_pixels_);
  }

  // Calls body(band of the batch, its first pixel in the batch, its pixels).
  template <class Body>
  void ForEachBand(const Body& body) const {
    const double cycles = static_cast<double>(band_pixels_ * channels_) / 2;
    norm_.machine_.ForRanges(images_ * bands_, cycles,
                             [&](int64_t begin, int64_t end, int /*thread*/) {
                               for (int64_t band = begin; band < end; ++band) {
                                 body(band, band / bands_ * pixels_ + band % bands_ * band_pixels_,
                                      PixelsIn(band % bands_));
                               }
                             });
  }

  // Replaces the first band's moments by the group's mean and normalising factor. The sums are
  // taken about the first mean, so that they do not cancel.
  void PoolGroup(float* moments) const {
    const double origin = moments[0];
    double sum = 0;
    double squares = 0;
    for (int64_t band = 0; band < bands_; ++band) {
      const float* means = moments + band * 2 * channels_;
      const auto weight = static_cast<double>(PixelsIn(band));
      for (int64_t channel = 0; channel < group_channels_; ++channel) {
        const double shift = means[channel] - origin;
        sum += weight * shift;
        squares += weight * (shift * shift + means[channels_ + channel]);
      }
    }
    const auto count = static_cast<double>(pixels_ * group_channels_);
    const double variance = squares / count - (sum / count) * (sum / count);
    std::fill_n(moments, group_channels_, static_cast<float>(origin + sum / count));
    std::fill_n(moments + channels_, group_channels_,
                static_cast<float>(1 / std::sqrt(variance + norm_.op_.epsilon)));
  }

  const InterleavedNorm& norm_;
  int64_t images_;
  int64_t pixels_;
  int64_t group_channels_;
  int64_t channels_;
  int64_t band_pixels_;
  int64_t bands_;  // Of one image.
  BoundTail tail_;
  Scratch<float> moments_;  // [image][band][mean or variance][channel].
};

InterleavedNorm::InterleavedNorm(const Machine& machine, Norm op)
    : machine_(machine), op_(std::move(op)) {}

std::optional<HeadKernel::Arrangement> InterleavedNorm::Match(const Layout& input) const {
  // The input is [images, groups, pixel axes...], or has the channels of a group after the groups.
  if (!op_.centered || op_.axis_count + 2 != static_cast<int64_t>(input.rank()) ||
      input.IsRowMajor()) {
    return std::nullopt;
  }
  for (const size_t column_axes : {1, 2}) {
    Axes order = RowMajorOrder(input.rank());
    std::rotate(order.begin() + 1, order.begin() + 1 + static_cast<int64_t>(column_axes),
                order.end());
    if (IsDenseIn(input, order)) return HeadKernel::Arrangement{order, column_axes};
  }
  return std::nullopt;
}

BoundKernel InterleavedNorm::Bind(BindContext& context, const HeadKernel::Arrangement& arrangement,
                                  BoundTail tail) const {
  const Shape shape = context.Input(0).shape;
  const int64_t pixels = ElementCount(std::span(shape).subspan(1 + arrangement.column_axes));
  const Shape sections = {shape[0], pixels, shape[1], arrangement.column_axes == 2 ? shape[2] : 1};
  return Bound(*this, context, sections, std::move(tail));
}

}  // namespace ridgeline::cpu
