// Depthwise convolution, with the channels in the lanes.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/depthwise.cc"
#include <hwy/foreach_target.h>

#include "devices/cpu/simd/depthwise.h"
#include "devices/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

// The width of a tile. Two rows of 7 leave registers for the taps of a 7 x 7 window, and divide the
// usual sizes of images.
constexpr int kPixels = kHas32Registers ? 7 : 8;

// A kStride of 0 means any stride and dilation, a tap at a time. Only with kEdge may a tile
// overhang the image or the channels.
template <int kTapCount, int kStrideOrAny, bool kAtEdge>
struct TileKind {
  static constexpr int kTaps = kTapCount;
  static constexpr int kStride = kStrideOrAny;
  static constexpr int kStep = std::max(kStride, 1);
  static constexpr bool kEdge = kAtEdge;
};

// Where a tile is, in one row of its window.
template <class Count>
struct Cursor {
  const float* input;  // At column 0.
  int64_t column;      // Of the first pixel's first tap.
  const float* weights;
  Count count;
};

// Adds neighbouring taps to rows [kFirst, kEnd) of the tile, reading each input vector once. The
// weights are those of row 0; for row 1 the same input is a stride earlier in the window.
template <class Kind, int kFirst, int kEnd, int kRows, class Count>
HWY_INLINE void AddTaps(const DepthwiseRows& rows, const Cursor<Count>& at,
                        Vector (&tile)[kRows][kPixels][1]) {
  Vector taps[kRows][Kind::kTaps];
  RIDGELINE_UNROLL
  for (int i = kFirst * Kind::kTaps; i < kEnd * Kind::kTaps; ++i) {
    const int row = i / Kind::kTaps;
    const int tap = i % Kind::kTaps;
    taps[row][tap] = Read(at.weights + (tap - row * Kind::kStride * Kind::kTaps) * kLanes);
  }
  const int64_t column_step = Kind::kStride == 0 ? rows.x.stride : 1;
  const auto width = static_cast<uint64_t>(rows.x.input);
  int64_t offset = at.column * rows.channels;
  RIDGELINE_UNROLL
  for (int i = 0; i < (kPixels - 1) * Kind::kStep + Kind::kTaps;
       ++i, offset += rows.channels * column_step) {
    asm("" : "+r"(offset));  // Or the compiler keeps every pixel's offset, on the stack.
    if (Kind::kEdge && static_cast<uint64_t>(at.column + i * column_step) >= width) continue;
    const Vector value = InRegister(Read(at.input + offset, at.count));
    RIDGELINE_UNROLL
    for (int tap = 0; tap < Kind::kTaps; ++tap) {
      const int pixel = (i - tap) / Kind::kStep;
      if (i < tap || (i - tap) % Kind::kStep != 0 || pixel >= kPixels) continue;
      RIDGELINE_UNROLL
      for (int row = kFirst; row < kEnd; ++row) {
        tile[row][pixel][0] = hn::MulAdd(value, taps[row][tap], tile[row][pixel][0]);
      }
    }
  }
}

// `taps` are of the window that spans all the tile's rows.
template <class Kind, int kRows, class Count>
HWY_INLINE void RunTile(const DepthwiseRows& rows, const TapRange& taps, int64_t y, int64_t x,
                        int64_t channel, const float* weights, Count count) {
  const int64_t line = rows.x.input * rows.channels;
  Cursor<Count> at{rows.input + taps.first_input * line + channel,
                   x * rows.x.stride - rows.x.pad_begin,
                   weights + taps.first * rows.x.kernel * kLanes, count};
  Vector tile[kRows][kPixels][1];
  RIDGELINE_UNROLL
  for (int i = 0; i < kRows * kPixels; ++i) tile[i / kPixels][i % kPixels][0] = Zeros();
  for (int64_t tap = taps.first; tap < taps.first + taps.count; ++tap) {
    if constexpr (Kind::kStride == 0) {
      Cursor<Count> one = at;
      for (int64_t i = 0; i < rows.x.kernel;
           ++i, one.column += rows.x.dilation, one.weights += kLanes) {
        AddTaps<Kind, 0, 1>(rows, one, tile);
      }
    } else if (kRows == 1 || tap < Kind::kStride) {
      AddTaps<Kind, 0, 1>(rows, at, tile);
    } else if (tap < rows.y.kernel) {
      AddTaps<Kind, 0, kRows>(rows, at, tile);
    } else {
      AddTaps<Kind, 1, kRows>(rows, at, tile);
    }
    at.input += line * rows.y.dilation;
    at.weights += rows.x.kernel * kLanes;
  }
  RIDGELINE_UNROLL
  for (int row = 0; row < kRows; ++row) {
    FinishTile(tile[row], rows.epilogue, rows.output, rows.channels, (y + row) * rows.x.output + x,
               channel, Kind::kEdge ? rows.x.output - x : kPixels, count);
  }
}

// Asks for one vector's share of the next tile's input, in the rows that no earlier tile has read.
template <int kStep>
HWY_INLINE void PrefetchNextTile(const DepthwiseRows& rows, int64_t end_row, int64_t count,
                                 int64_t x, int64_t channel) {
  const int64_t start = ((x + kPixels) * rows.channels + channel * kPixels) * kStep;
  for (int64_t row = end_row - count * kStep; row < end_row; ++row) {
    const float* lines = rows.input + row * rows.x.input * rows.channels + start;
    RIDGELINE_UNROLL
    for (int i = 0; i < kPixels * kStep * kLanes; i += kLineFloats)
      __builtin_prefetch(lines + i, 0, 2);
  }
}

// All the channels of one tile.
template <class Kind, int kRows>
HWY_NOINLINE void RunTiles(const DepthwiseRows& rows, const TapRange& taps, int64_t y, int64_t x) {
  const float* weights = rows.weights;
  for (int64_t channel = 0; channel < rows.channels; channel += kLanes) {
    const int64_t start = DepthwiseStart(channel, rows.channels, kLanes);
    if (rows.prefetches)
      PrefetchNextTile<Kind::kStep>(rows, taps.first_input + taps.count, kRows, x, channel);
    if constexpr (Kind::kEdge) {
      RunTile<Kind, kRows>(rows, taps, y, x, start, weights, std::min(kLanes, rows.channels));
    } else {
      RunTile<Kind, kRows>(rows, taps, y, x, start, weights, Whole());
    }
    weights += rows.y.kernel * rows.x.kernel * kLanes;
  }
}

template <int kTaps, int kStride, int kRows>
void RunRows(const DepthwiseRows& rows, int64_t y) {
  WindowAxis window = rows.y;
  window.kernel += (kRows - 1) * kStride;
  const TapRange taps = TapsInside(window, y);
  for (int64_t x = 0; x < rows.x.output; x += kPixels) {
    const int64_t first = x * rows.x.stride - rows.x.pad_begin;
    const bool inside = rows.channels >= kLanes && first >= 0 && x + kPixels <= rows.x.output &&
                        first + (kPixels - 1) * rows.x.stride + rows.x.extent() <= rows.x.input;
    inside ? RunTiles<TileKind<kTaps, kStride, false>, kRows>(rows, taps, y, x)
           : RunTiles<TileKind<kTaps, kStride, true>, kRows>(rows, taps, y, x);
  }
}

template <int kTaps, int kStride>
void DepthwiseWith(const DepthwiseRows& rows) {
  if constexpr (kHas32Registers && kStride > 0) {
    if (rows.end - rows.begin == kDepthwiseRows && rows.y.stride == kStride &&
        rows.y.dilation == 1 && rows.y.kernel >= kStride) {
      return RunRows<kTaps, kStride, kDepthwiseRows>(rows, rows.begin);
    }
  }
  for (int64_t y = rows.begin; y < rows.end; ++y) RunRows<kTaps, kStride, 1>(rows, y);
}

void Depthwise(const DepthwiseRows& rows) {
  const auto is = [&](int64_t kernel, int64_t stride) {
    return rows.x.kernel == kernel && rows.x.stride == stride && rows.x.dilation == 1;
  };
  const auto run = is(3, 1)   ? DepthwiseWith<3, 1>
                   : is(3, 2) ? DepthwiseWith<3, 2>
                   : is(5, 1) ? DepthwiseWith<5, 1>
                   : is(5, 2) ? DepthwiseWith<5, 2>
                   : is(7, 1) ? DepthwiseWith<7, 1>
                              : DepthwiseWith<1, 0>;
  run(rows);
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddDepthwiseKernel<HWY_TARGET>(Simd& simd) {
  simd.depthwise = HWY_NAMESPACE::Depthwise;
}
