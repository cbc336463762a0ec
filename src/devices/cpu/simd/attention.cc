#include "devices/cpu/simd/attention.h"

#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/attention.cc"
#include <hwy/foreach_target.h>

#include <array>
#include <limits>

#include "devices/cpu/simd/fold-inl.h"
#include "devices/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

// How many rows ahead of their use keys and values are prefetched.
constexpr int64_t kRowsAhead = 16;
constexpr int64_t kLineFloats = 16;

HWY_INLINE void Prefetch(const float* start, int64_t count) {
  for (int64_t i = 0; i < count; i += kLineFloats) __builtin_prefetch(start + i);
}

// Each row searches inwards from both ends, as far as the range that it already has.
KeyRange FindUnmasked(Rows bias, int64_t rows, int64_t keys, float floor) {
  if (keys < kLanes) return {0, keys};
  KeyRange range{keys, 0};
  for (int64_t row = 0; row < rows; ++row) {
    const auto masked = [&](int64_t key) HWY_ATTR {
      return hn::AllTrue(Floats(), hn::Le(Read(bias.Row(row) + key), Splat(floor)));
    };
    int64_t begin = 0;
    while (begin < range.begin && begin + kLanes <= keys && masked(begin)) begin += kLanes;
    int64_t end = keys;
    while (end > range.end && end >= kLanes && masked(end - kLanes)) end -= kLanes;
    range = {std::min(range.begin, begin), std::max(range.end, end)};
  }
  return range;
}

// Leaves minus infinity in the spare lanes. The maximum may drop a NaN: that still spoils the sum.
template <bool kBiased>
HWY_INLINE float PeakOfRow(float* scores, int64_t keys, Vector scale, const float* bias) {
  const auto score = [&](int64_t i, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    if constexpr (!kBiased) return Read(scores + i);
    const Vector biased = hn::MulAdd(Read(scores + i), scale, Read(bias + i, lanes));
    Write(biased, scores + i);
    return biased;
  };
  Vector even = Splat(-kInfinity);
  Vector odd = even;
  int64_t i = 0;
  for (; i + 2 * kLanes <= keys; i += 2 * kLanes) {
    even = hn::Max(even, score(i, Whole()));
    odd = hn::Max(odd, score(i + kLanes, Whole()));
  }
  for (; i < keys; i += kLanes) {
    const int64_t lanes = std::min(kLanes, keys - i);
    const Vector last =
        hn::IfThenElse(hn::FirstN(Floats(), lanes), score(i, lanes), Splat(-kInfinity));
    Write(last, scores + i);
    even = hn::Max(even, last);
  }
  const float peak = hn::GetLane(hn::MaxOfLanes(Floats(), hn::Max(even, odd)));
  return std::max(peak, std::numeric_limits<float>::lowest());
}

// Chunks keep the rounding error of a long sum small.
HWY_INLINE float ExponentiateRow(float* scores, int64_t keys, Vector peak, Vector factor) {
  constexpr int64_t kChunk = 64 * kLanes;
  Vector total = Zeros();
  for (int64_t start = 0; start < keys; start += kChunk) {
    const int64_t end = std::min(keys, start + kChunk);
    Vector sum = Zeros();
    for (int64_t i = start; i < end; i += kLanes) {
      const Vector weight = Exp2(hn::Mul(hn::Sub(Read(scores + i), peak), factor));
      Write(weight, scores + i);
      sum = hn::Add(sum, weight);
    }
    total = hn::Add(total, sum);
  }
  return hn::GetLane(hn::SumOfLanes(Floats(), total));
}

// Several rows take each pass together, so that none waits for its own maximum; but no more than
// the first cache holds.
void Exponentiate(const ScoreBlock& block, float scale, Rows bias,
                  std::span<const Upcoming> upcoming, float* peaks, float* sums) {
  const int64_t keys = block.keys;
  const int64_t band = std::max<int64_t>(4096 / keys, 1);
  const Vector factor = Splat(bias.data != nullptr ? kLog2E : scale * kLog2E);
  for (int64_t first = 0; first < block.rows; first += band) {
    const int64_t end = std::min(block.rows, first + band);
    for (int64_t row = first; row < end; ++row) {
      peaks[row] = bias.data != nullptr
                       ? PeakOfRow<true>(block.Row(row), keys, Splat(scale), bias.Row(row))
                       : PeakOfRow<false>(block.Row(row), keys, Zeros(), nullptr);
    }
    for (int64_t row = first; row < end; ++row) {
      for (const Upcoming& next : upcoming) {
        if (row < next.count) Prefetch(next.rows.Row(row), next.width);
      }
      sums[row] = ExponentiateRow(block.Row(row), keys, Splat(peaks[row]), factor);
    }
  }
}

void DotKeys(const float* const* queries, Rows keys, int64_t depth, const ScoreBlock& block) {
  for (int64_t first = 0; first < block.keys; first += kLanes) {
    const float* rows[kLanes];
    for (int64_t n = 0; n < kLanes; ++n) {
      rows[n] = keys.Row(std::min(first + n, block.keys - 1));
      const float* ahead = keys.Row(std::min(first + n + kRowsAhead, block.keys - 1));
      Prefetch(ahead, depth);
    }
    for (int64_t m = 0; m < block.rows; ++m) {
      Vector sums[kLanes];
      RIDGELINE_UNROLL
      for (Vector& sum : sums) sum = Zeros();
      ForEachVector(depth, [&](int64_t i, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
        const Vector query = Read(queries[m] + i, lanes);
        RIDGELINE_UNROLL
        for (int n = 0; n < kLanes; ++n) {
          sums[n] = hn::MulAdd(query, Read(rows[n] + i, lanes), sums[n]);
        }
      });
      Write(ReduceEach(sums, Summing()), block.Row(m) + first);
    }
  }
}

// `lanes` is for the only vector of a tile that is one vector wide.
template <int kRows, int kVectors, class Count>
HWY_INLINE void MixTile(const ScoreBlock& block, const float* sums, Rows values, int64_t column,
                        Count lanes, float* const* out) {
  Vector tile[kRows][kVectors];
  RIDGELINE_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) tile[i / kVectors][i % kVectors] = Zeros();
  for (int64_t key = 0; key < block.keys; ++key) {
    const float* ahead = values.Row(std::min(key + kRowsAhead, block.keys - 1)) + column;
    RIDGELINE_UNROLL
    for (int n = 0; n < kVectors; ++n) {
      if (n * kLanes % kLineFloats == 0) __builtin_prefetch(ahead + n * kLanes);
      const Vector value = InRegister(Read(values.Row(key) + column + n * kLanes, lanes));
      RIDGELINE_UNROLL
      for (int m = 0; m < kRows; ++m) {
        tile[m][n] = hn::MulAdd(Splat(block.Row(m)[key]), value, tile[m][n]);
      }
    }
  }
  RIDGELINE_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    const int m = i / kVectors;
    const int n = i % kVectors;
    Write(hn::Mul(tile[m][n], Splat(1 / sums[m])), out[m] + column + n * kLanes, lanes);
  }
}

template <int kRows>
void MixRows(const ScoreBlock& block, const float* sums, Rows values, int64_t width,
             float* const* out) {
  int64_t column = 0;
  for (; column + 4 * kLanes <= width; column += 4 * kLanes) {
    MixTile<kRows, 4>(block, sums, values, column, Whole(), out);
  }
  for (; column < width; column += kLanes) {
    MixTile<kRows, 1>(block, sums, values, column, std::min(kLanes, width - column), out);
  }
}

void MixValues(const ScoreBlock& block, const float* sums, Rows values, int64_t width,
               float* const* out) {
  constexpr std::array kByHeight = {MixRows<1>, MixRows<2>, MixRows<3>};
  for (int64_t row = 0; row < block.rows; row += std::ssize(kByHeight)) {
    const int64_t rows = std::min(std::ssize(kByHeight), block.rows - row);
    kByHeight[rows - 1]({block.Row(row), block.stride, rows, block.keys}, sums + row, values, width,
                        out + row);
  }
}

void DivideRows(float* out, int64_t stride, int64_t rows, int64_t width, const float* sums) {
  for (int64_t row = 0; row < rows; ++row, out += stride) {
    const Vector factor = Splat(1 / sums[row]);
    ForEachVector(width, [&](int64_t i, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      Write(hn::Mul(Read(out + i, lanes), factor), out + i, lanes);
    });
  }
}

constexpr AttentionKernels kKernels = {FindUnmasked, Exponentiate, DotKeys, MixValues, DivideRows};

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddAttentionKernels<HWY_TARGET>(Simd& simd) {
  simd.attention = &HWY_NAMESPACE::kKernels;
}
