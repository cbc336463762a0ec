// Pooling, with the channels in the lanes.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/windows.cc"
#include <hwy/foreach_target.h>

#include "devices/cpu/simd/fold-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

// The taps of a window, which lie in rows.
struct Taps {
  int64_t rows;
  int64_t row_stride;
  int64_t count;
  int64_t stride;
};

// out[i] = the window at in + i, combined and divided by `divisor`, for kVectors vectors of i.
template <class Combine, int kVectors, class Count>
HWY_INLINE void PoolVectors(const float* in, const Taps& taps, float divisor, float* out,
                            Count count) {
  Vector results[kVectors];
  RIDGELINE_UNROLL
  for (Vector& result : results) result = Splat(Combine::template kIdentity<float>);
  for (int64_t y = 0; y < taps.rows; ++y) {
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      const float* input = in + y * taps.row_stride + tap * taps.stride;
      RIDGELINE_UNROLL
      for (int i = 0; i < kVectors; ++i)
        results[i] = Combine()(results[i], Read(input + i * kLanes, count));
    }
  }
  RIDGELINE_UNROLL
  for (int i = 0; i < kVectors; ++i) {
    Write(std::is_same_v<Combine, Summing> ? hn::Div(results[i], Splat(divisor)) : results[i],
          out + i * kLanes, count);
  }
}

template <class Combine>
HWY_INLINE void PoolRun(const float* in, const Taps& taps, float divisor, float* out,
                        int64_t size) {
  int64_t i = 0;
  for (; i + 4 * kLanes <= size; i += 4 * kLanes)
    PoolVectors<Combine, 4>(in + i, taps, divisor, out + i, Whole());
  for (; i < size; i += kLanes)
    PoolVectors<Combine, 1>(in + i, taps, divisor, out + i, std::min(kLanes, size - i));
}

// Pixels whose whole windows lie inside the row are one run if the stride is 1. Few channels with a
// larger stride are pooled as if it were 1, and then picked out. Returns the pixels done.
template <class Combine>
HWY_INLINE int64_t PoolInside(const WindowRow& row, const float* in, const Taps& taps,
                              float divisor, float* out, int64_t pixels) {
  if (row.x.stride == 1) {
    PoolRun<Combine>(in, taps, divisor, out, pixels * row.channels);
    return pixels;
  }
  constexpr int64_t kMost = 512;
  float all[kMost];
  const int64_t step = row.x.stride * row.channels;
  pixels = std::min(pixels, kMost / step);
  PoolRun<Combine>(in, taps, divisor, all, (pixels - 1) * step + row.channels);
  for (int64_t channel = 0; channel < row.channels; ++channel) {
    for (int64_t x = 0; x < pixels; ++x) out[x * row.channels + channel] = all[x * step + channel];
  }
  return pixels;
}

// A maximum over no input is the lowest finite number.
template <class Combine>
HWY_NOINLINE void PoolRow(const WindowRow row, float row_divisor, const float* column_divisors) {
  constexpr bool kSums = std::is_same_v<Combine, Summing>;
  const bool joins = row.x.stride == 1 || row.x.stride * row.channels <= kLanes / 2;
  for (int64_t x = 0; x < row.x.output;) {
    const TapRange inside = TapsInside(row.x, x);
    const Taps taps{row.window_rows, row.input_row_stride, inside.count,
                    row.x.dilation * row.channels};
    const float* in = row.input + inside.first_input * row.channels;
    float* out = row.output + x * row.channels;
    const float divisor = kSums ? row_divisor * column_divisors[x] : 1;
    int64_t done = 1;
    if (!kSums && taps.rows * taps.count == 0) {
      std::fill_n(out, row.channels, std::numeric_limits<float>::lowest());
    } else if (joins && inside.count == row.x.kernel) {
      const int64_t whole = (row.x.input - row.x.extent() - inside.first_input) / row.x.stride + 1;
      done = PoolInside<Combine>(row, in, taps, divisor, out, std::min(whole, row.x.output - x));
    } else {
      PoolRun<Combine>(in, taps, divisor, out, row.channels);
    }
    x += done;
  }
}

void MaxPoolRow(const WindowRow& row) { PoolRow<Maximizing>(row, 1, nullptr); }

void AveragePoolRow(const WindowRow& row, float row_divisor, const float* column_divisors) {
  PoolRow<Summing>(row, row_divisor, column_divisors);
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddWindowKernels<HWY_TARGET>(Simd& simd) {
  simd.max_pool_row = HWY_NAMESPACE::MaxPoolRow;
  simd.average_pool_row = HWY_NAMESPACE::AveragePoolRow;
}
