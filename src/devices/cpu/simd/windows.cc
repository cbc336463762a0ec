// Pooling, with the channels in the lanes.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/windows.cc"
#include <hwy/foreach_target.h>

#include "devices/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

// out[x] = finish(x, the window's vectors combined), or `empty` for a window with no input in it.
template <class Combine, class Finish>
HWY_INLINE void PoolRow(const WindowRow row, float start, float empty, const Combine& combine,
                        const Finish& finish) {
  for (int64_t x = 0; x < row.x.output; ++x) {
    const TapRange taps = TapsInside(row.x, x);
    const int64_t tap_stride = row.x.dilation * row.channels;
    const float* window = row.input + taps.first_input * row.channels;
    const Vector initial = Splat(taps.count > 0 && row.window_rows > 0 ? start : empty);
    ForEachVector(row.channels, [&](int64_t channel, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      Vector result = initial;
      for (int64_t y = 0; y < row.window_rows; ++y) {
        const float* input = window + y * row.input_row_stride + channel;
        for (int64_t tap = 0; tap < taps.count; ++tap) {
          result = combine(result, Read(input + tap * tap_stride, count));
        }
      }
      Write(finish(x, result), row.output + x * row.channels + channel, count);
    });
  }
}

void MaxPoolRow(const WindowRow& row) {
  using Limits = std::numeric_limits<float>;
  PoolRow(
      row, -Limits::infinity(), Limits::lowest(),
      [](Vector a, Vector b) HWY_ATTR { return Larger(a, b); },
      [](int64_t /*x*/, Vector largest) HWY_ATTR { return largest; });
}

void AveragePoolRow(const WindowRow& row, float row_divisor, const float* column_divisors) {
  PoolRow(
      row, 0, 0, [](Vector a, Vector b) HWY_ATTR { return hn::Add(a, b); },
      [&](int64_t x, Vector sum)
          HWY_ATTR { return hn::Div(sum, Splat(row_divisor * column_divisors[x])); });
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddWindowKernels<HWY_TARGET>(Simd& simd) {
  simd.max_pool_row = HWY_NAMESPACE::MaxPoolRow;
  simd.average_pool_row = HWY_NAMESPACE::AveragePoolRow;
}
