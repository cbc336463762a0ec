// Convolution with one vector of filters and many pixels in the registers. A value that is read
// serves all the taps of a window row.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/thin.cc"
#include <hwy/foreach_target.h>

#include "base/arithmetic.h"
#include "devices/cpu/simd/thin.h"
#include "devices/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

enum class Source : uint8_t { kGroups, kChannels, kPlanes };

// Works on kTaps neighbouring taps at a time. With one, the stride and dilation may be any.
template <Source kSource, int kPixels, int kTaps, int kStride>
class Tile {
 public:
  static HWY_NOINLINE void RunRow(const ThinRow row, const Epilogue& epilogue) {
    const int64_t taps = kTaps == 1 ? row.x.kernel : 1;
    for (int64_t x = row.first; x < row.end; x += kPixels) {
      row.upcoming->Issue();
      Vector sums[kPixels][1];
      RIDGELINE_UNROLL
      for (auto& pixel : sums) pixel[0] = Zeros();
      for (int64_t z = 0; z < row.window_planes; ++z) {
        const float* weights = row.weights + z * row.plane_weights;
        const float* input = row.input + z * row.plane_stride;
        for (int64_t y = 0; y < row.window_rows; ++y, input += row.row_stride) {
          for (int64_t tap = 0; tap < taps; ++tap, weights += kTaps * row.channels * kLanes) {
            const int64_t column = x * row.x.stride - row.x.pad_begin + tap * row.x.dilation;
            AddTaps(row, input, column, weights, sums);
          }
        }
      }
      if (x + kPixels <= row.end && row.filters == kLanes) {
        FinishTile(sums, epilogue, row.output, row.output_stride, x, 0, kPixels, Whole());
      } else {
        FinishTile(sums, epilogue, row.output, row.output_stride, x, 0, row.end - x, row.filters);
      }
    }
  }

 private:
  static constexpr int kColumns = (kPixels - 1) * kStride + kTaps;

  // Copies `count` values of each column to where their addresses are constants, with the padding.
  template <int64_t kPitch>
  static HWY_INLINE void Stage(const ThinRow& row, const float* input, int64_t column,
                               int64_t count, float* staged) {
    const int64_t step = kTaps == 1 ? row.x.stride : 1;
    const int64_t stride = step * row.pixel_stride;
    const auto width = static_cast<uint64_t>(row.x.input);
    const float* from = input + column * row.pixel_stride;
    if (kPitch == 1 && stride == 1) {
      RIDGELINE_UNROLL
      for (int i = 0; i < kColumns; i += kLanes) Write(Zeros(), staged + i);
      const int64_t end = std::min<int64_t>(kColumns, row.x.input - column);
      for (int64_t i = std::max<int64_t>(-column, 0); i < end; i += kLanes)
        Write(Read(from + i, std::min(kLanes, end - i)), staged + i);
      return;
    }
    if (kPitch == 1 || count < kLanes) {
      for (int i = 0; i < kColumns; ++i, from += stride, column += step) {
        const bool inside = static_cast<uint64_t>(column) < width;
        if constexpr (kPitch == 1) {
          staged[i] = inside ? *from : 0;
        } else {
          Write(inside ? Read(from, count) : Zeros(), staged + i * kPitch);
        }
      }
      return;
    }
    RIDGELINE_UNROLL
    for (int i = 0; i < kColumns; ++i, from = Opaque(from + stride), column += step) {
      const bool inside = static_cast<uint64_t>(column) < width;
      Write(HWY_LIKELY(inside) ? Read(from) : Zeros(), staged + i * kPitch);
    }
  }

  template <class Load>
  static HWY_INLINE void AddChannel(const float* weights, int64_t tap_stride, const Load& load,
                                    Vector (&sums)[kPixels][1]) {
    Vector taps[kTaps];
    RIDGELINE_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) taps[tap] = InRegister(Read(weights + tap * tap_stride));
    RIDGELINE_UNROLL
    for (int i = 0; i < kColumns; ++i) {
      const Vector value = InRegister(load(i));
      RIDGELINE_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const int pixel = (i - tap) / kStride;
        if (i < tap || (i - tap) % kStride != 0 || pixel >= kPixels) continue;
        sums[pixel][0] = InRegister(hn::MulAdd(value, taps[tap], sums[pixel][0]));
      }
    }
  }

  static HWY_INLINE void AddTaps(const ThinRow& row, const float* input, int64_t column,
                                 const float* weights, Vector (&sums)[kPixels][1]) {
    const int64_t tap_stride = row.channels * kLanes;
    HWY_ALIGN float staged[kColumns * kLanes];
    if constexpr (kSource == Source::kGroups) {
      Stage<kLanes>(row, input, column, row.groups * row.channels, staged);
      for (int64_t channel = 0; channel < row.channels; ++channel) {
        const float* values = Opaque(staged);
        const auto lanes = hn::SetTableIndices(Floats(), row.sources + channel * kLanes);
        const auto load = [&](int i) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
          return hn::TableLookupLanes(Read(values + i * kLanes), lanes);
        };
        AddChannel(weights + channel * kLanes, tap_stride, load, sums);
      }
      return;
    }
    constexpr int64_t kPitch = kSource == Source::kPlanes ? 1 : kLanes;
    const bool in_place = kPitch == row.pixel_stride && (kTaps > 1 || row.x.stride == 1) &&
                          column >= 0 && column + kColumns <= row.x.input;
    for (int64_t first = 0; first < row.channels; first += kPitch) {
      const int64_t count = std::min(kPitch, row.channels - first);
      const float* from = input + first * row.channel_stride;
      if (!in_place) Stage<kPitch>(row, from, column, count, staged);
      const float* values = in_place ? from + column * kPitch : staged;
      for (const float* end = values + count; values != end; ++values, weights += kLanes) {
        const auto load = [&](int i) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
          return Splat(values[i * kPitch]);
        };
        AddChannel(weights, tap_stride, load, sums);
      }
    }
  }

  // Keeps the compiler from holding staged vectors, or addresses, in registers that it lacks.
  static HWY_INLINE const float* Opaque(const float* pointer) {
    asm volatile("" : "+r"(pointer) : : "memory");
    return pointer;
  }
};

template <Source kSource, int kPixels>
void RunWithHeight(const ThinRow& row, const Epilogue& epilogue) {
  const bool slides = row.x.kernel == 3 && row.x.dilation == 1;
  const auto run = slides && row.x.stride == 1   ? Tile<kSource, kPixels, 3, 1>::RunRow
                   : slides && row.x.stride == 2 ? Tile<kSource, kPixels, 3, 2>::RunRow
                                                 : Tile<kSource, kPixels, 1, 1>::RunRow;
  run(row, epilogue);
}

template <Source kSource>
void RunWithSource(const ThinRow& row, const Epilogue& epilogue) {
  if constexpr (kHas32Registers) {
    // A tile costs about as much as two more pixels.
    const auto cost = [&](int64_t height) {
      return CeilDivide(row.end - row.first, height) * (height + 2);
    };
    if (cost(kThinTilePixels) <= cost(8)) {
      return RunWithHeight<kSource, kThinTilePixels>(row, epilogue);
    }
  }
  RunWithHeight<kSource, 8>(row, epilogue);
}

void ConvolveThinRow(const ThinRow& row, const Epilogue& epilogue) {
  const auto run = row.sources != nullptr    ? RunWithSource<Source::kGroups>
                   : row.channel_stride == 1 ? RunWithSource<Source::kChannels>
                                             : RunWithSource<Source::kPlanes>;
  run(row, epilogue);
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddThinKernel<HWY_TARGET>(Simd& simd) {
  simd.thin_row = HWY_NAMESPACE::ConvolveThinRow;
}
