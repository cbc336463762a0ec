// The transforms of exact Winograd convolution. See devices/cpu/integer_winograd.h.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/integer_winograd.cc"
#include <hwy/foreach_target.h>

#include "devices/cpu/simd/narrow_integers-inl.h"
#include "devices/cpu/simd/winograd.h"

#if RIDGELINE_HAS_WORDS
HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

constexpr int kSide = IntegerTiles::kSide;
constexpr int kOutputs = IntegerTiles::kOutputs;

using HalfVector = hn::Vec<Halves>;

HWY_INLINE void TransformLine(HalfVector (&x)[kSide]) {
  const HalfVector outer_even = x[4] - hn::ShiftLeft<2>(x[2]);
  const HalfVector outer_odd = x[3] - hn::ShiftLeft<2>(x[1]);
  const HalfVector even = x[4] - x[2];
  const HalfVector odd = x[3] - x[1];
  x[0] = hn::ShiftLeft<2>(x[0] - x[2]) + even;
  x[5] = x[5] - x[3] - hn::ShiftLeft<2>(odd);
  x[1] = outer_even + outer_odd;
  x[2] = outer_even - outer_odd;
  x[3] = even + (odd + odd);
  x[4] = even - (odd + odd);
}

// The first four get the results.
HWY_INLINE void TransformBack(Words (&x)[kSide]) {
  const Words sums[] = {x[1] + x[2], x[3] + x[4]};
  const Words differences[] = {x[1] - x[2], x[3] - x[4]};
  const Words twice = differences[1] + differences[1];
  x[0] = x[0] + sums[0] + sums[1];
  x[1] = differences[0] + twice;
  x[2] = sums[0] + hn::ShiftLeft<2>(sums[1]);
  x[3] = differences[0] + hn::ShiftLeft<2>(twice + x[5]);
}

// One vector of channels. read(row, column) gives a pixel's.
template <class ReadPixel>
HWY_INLINE void TransformTile(const ReadPixel& read, int16_t* out, int64_t stride) {
  HalfVector columns[kSide][kSide];
  RIDGELINE_UNROLL
  for (int column = 0; column < kSide; ++column) {
    RIDGELINE_UNROLL
    for (int row = 0; row < kSide; ++row) columns[column][row] = read(row, column);
    TransformLine(columns[column]);
  }
  RIDGELINE_UNROLL
  for (int row = 0; row < kSide; ++row) {
    HalfVector line[kSide];
    RIDGELINE_UNROLL
    for (int column = 0; column < kSide; ++column) line[column] = columns[column][row];
    TransformLine(line);
    RIDGELINE_UNROLL
    for (int column = 0; column < kSide; ++column, out += stride) Write(line[column], out);
  }
}

template <class T>
void TransformInput(const IntegerTiles& shared, const std::byte* image, int32_t zero,
                    int16_t* positions) {
  constexpr int64_t kCount = kLanesOf<int16_t>;
  const IntegerTiles tiles = shared;  // A copy, which the stores cannot change.
  const HalfVector zeros = hn::Set(Halves(), static_cast<int16_t>(zero));
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const TilePlace place = tiles.places[tile];
    const bool inside = place.rows.Holds(0, kSide) && place.columns.Holds(0, kSide);
    for (int64_t next = 0; next < tiles.channels; next += kCount) {
      const int64_t channel = std::min(next, tiles.channels - kCount);
      const auto read = [&](int row, int column) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
        const int64_t pixel = place.input + row * tiles.row_step + column;
        const T* from = reinterpret_cast<const T*>(image) + pixel * tiles.channels + channel;
        return hn::PromoteTo(Halves(), hn::LoadU(hn::Rebind<T, Halves>(), from)) - zeros;
      };
      const auto read_edge = [&](int row, int column) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
        return place.rows.Holds(row) && place.columns.Holds(column) ? read(row, column)
                                                                    : hn::Zero(Halves());
      };
      int16_t* out = positions + tile * tiles.tile_stride + channel;
      inside ? TransformTile(read, out, tiles.position_stride)
             : TransformTile(read_edge, out, tiles.position_stride);
    }
  }
}

// The sums come out 576 = 9 * 64 times too large, modulo 2^32.
HWY_INLINE Words Unscaled(Words x) {
  constexpr int32_t kInverseOfNine = 0x38E38E39;
  return hn::ShiftRight<6>(x * Repeat(kInverseOfNine));
}

void TransformOutput(const IntegerTiles& shared, const int32_t* positions, int32_t* sums) {
  const IntegerTiles tiles = shared;
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    for (int64_t n = 0; n < tiles.channels; n += kLanes) {
      const int32_t* in = positions + tile * tiles.tile_stride + n;
      Words rows[kSide][kSide];
      RIDGELINE_UNROLL
      for (Words(&row)[kSide] : rows) {
        RIDGELINE_UNROLL
        for (int column = 0; column < kSide; ++column, in += tiles.position_stride) {
          row[column] = Read(in);
        }
        TransformBack(row);
      }
      RIDGELINE_UNROLL
      for (int column = 0; column < kOutputs; ++column) {
        Words line[kSide];
        RIDGELINE_UNROLL
        for (int row = 0; row < kSide; ++row) line[row] = rows[row][column];
        TransformBack(line);
        int32_t* out = sums + (tile * kOutputs + column) * kMaxPanelColumns + n;
        RIDGELINE_UNROLL
        for (int row = 0; row < kOutputs; ++row, out += tiles.row_step * kMaxPanelColumns) {
          Write(Unscaled(line[row]), out);
        }
      }
    }
  }
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddIntegerWinogradKernels<HWY_TARGET>(IntegerKernels& kernels) {
  kernels.transform_input[0] = HWY_NAMESPACE::TransformInput<uint8_t>;
  kernels.transform_input[1] = HWY_NAMESPACE::TransformInput<int8_t>;
  kernels.transform_output = HWY_NAMESPACE::TransformOutput;
}
#else
template <>
void ridgeline::cpu::AddIntegerWinogradKernels<HWY_TARGET>(IntegerKernels& /*kernels*/) {}
#endif
