// Scaling rows and columns to 16-bit integers, as devices/cpu/fixed_point.h describes.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/quantize.cc"
#include <hwy/foreach_target.h>

#include <cmath>
#include <limits>

#include "devices/cpu/simd/row_block-inl.h"
#include "devices/cpu/simd/words-inl.h"

#if RIDGELINE_HAS_WORDS
HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

// Adding this to a small number leaves the nearest integer in the low bits of the float.
constexpr float kRounder = 0x1.8p23F;

// Sums of a zero row, or of a vector of zero columns, begin here, which satisfies the guard. Their
// scale is zero.
constexpr int32_t kZeroStart = 1 << 29;

// Pairing adds an element of `a` to one of `b`.
template <bool kPairs>
constexpr float kLargestElement = kPairs ? 16380 : 32760;

// The root of 2^31, less what rounding the sum of squares and then the elements can add.
HWY_INLINE float LargestNorm(int64_t depth) {
  const auto steps = static_cast<float>(depth);
  return 46340 * (1 - (steps + 16) * 0x1p-25F) - std::sqrt(steps);
}

// The inverse of a multiplier that keeps both the norm and the peak within their limits.
template <bool kPairs>
HWY_INLINE Vector ScaleFor(Vector squares, Vector peak_square, float largest_norm) {
  constexpr float kPeakShare = 1 / (kLargestElement<kPairs> * kLargestElement<kPairs>);
  return hn::Sqrt(hn::Max(hn::Mul(squares, Splat(1 / (largest_norm * largest_norm))),
                          hn::Mul(peak_square, Splat(kPeakShare))));
}

HWY_INLINE Vector Rounded(Vector x, Vector multiplier) {
  return hn::MulAdd(x, multiplier, Splat(kRounder));
}

// Two Rounded vectors as the halves of one.
HWY_INLINE Words JoinRounded(Vector low, Vector high) {
  return hn::OrAnd(hn::ShiftLeft<16>(AsWords(high)), AsWords(low), hn::Set(Integers(), 0xFFFF));
}

// A vector of columns in a packed f32 panel, with its rows balanced.
struct ColumnVector {
  HWY_INLINE Vector Row(int64_t k) const {
    return k < depth ? hn::Mul(Read(data + k * stride), Splat(inverses[k])) : Zeros();
  }

  const float* data;
  int64_t stride;
  int64_t depth;
  const float* inverses;
};

template <bool kPairs>
HWY_INLINE bool QuantizeColumns(const ColumnVector& columns, int64_t stride, float* words,
                                float* remainders) {
  Vector squares[2] = {Zeros(), Zeros()};
  Vector peak = Zeros();
  for (int64_t k = 0; k < columns.depth; ++k) {
    const Vector weight = columns.Row(k);
    squares[0] = std::exchange(squares[1], hn::MulAdd(weight, weight, squares[0]));
    peak = hn::Max(peak, hn::Abs(weight));
  }
  const Vector sum = hn::Add(squares[0], squares[1]);
  if (!hn::AllTrue(Floats(), hn::Lt(sum, Splat(0x1p100F)))) return false;
  // The squares of tiny weights vanish, so there the peak stands for them all.
  const Vector scale = hn::IfThenElse(
      hn::Gt(peak, Splat(0x1p-45F)),
      ScaleFor<kPairs>(sum, hn::Mul(peak, peak), LargestNorm(columns.depth)),
      hn::Max(hn::Mul(peak, Splat(0x1p-10F)), Splat(std::numeric_limits<float>::min())));
  const Vector multiplier = hn::Div(Splat(1), scale);
  Words pairs = hn::Zero(Integers());
  Words previous = pairs;
  for (int64_t word = 0; word < FixedWords(columns.depth); ++word) {
    Vector whole[2];
    Vector rest[2];
    RIDGELINE_UNROLL
    for (int half = 0; half < 2; ++half) {
      const Vector weight = columns.Row(2 * word + half);
      whole[half] = Rounded(weight, multiplier);
      rest[half] = Rounded(hn::MulSub(weight, multiplier, hn::Sub(whole[half], Splat(kRounder))),
                           Splat(1 / kRemainderUnit));
    }
    const Words joined = JoinRounded(whole[0], whole[1]);
    Write(AsFloats(joined), words + (kStripHeaderRows + word) * stride);
    Write(AsFloats(JoinRounded(rest[0], rest[1])), remainders + (kStripHeaderRows + word) * stride);
    if (kPairs && word % kSetWords == 1) pairs = AddProducts<false>(pairs, previous, joined);
    previous = joined;
  }
  const auto zero = hn::Eq(peak, Zeros());
  Write(AsFloats(hn::AllTrue(Floats(), zero) ? hn::Set(Integers(), kZeroStart) : hn::Neg(pairs)),
        words);
  Write(hn::IfThenZeroElse(zero, scale), words + stride);
  return true;
}

// Lane i of the result combines all the lanes of vectors[i].
template <int kCount = kLanes, class Combine>
HWY_INLINE Vector ReduceEach(const Vector* vectors, const Combine& combine) {
  if constexpr (kCount == 1) {
    return vectors[0];
  } else {
    const Vector low = ReduceEach<kCount / 2>(vectors, combine);
    const Vector high = ReduceEach<kCount / 2>(vectors + kCount / 2, combine);
    return combine(hn::ConcatEven(Floats(), high, low), hn::ConcatOdd(Floats(), high, low));
  }
}

// Rows that are quantised together, so that each has one lane of the reductions.
struct RowGroup {
  static constexpr int64_t kFloats = 4 * (kMaxFixedDepth + 2 * kLanes);

  // For each row: sums of some of its squares, and the larger of two parts of each sum.
  Vector squares[kLanes];
  Vector peaks[kLanes];
  Vector pairs[kLanes];
  HWY_ALIGN float values[kFloats];
};

// Whether outliers leave most of a row's other values only a few bits. Columns that give the
// outliers no weight would then be inexact, and the guard misses them if their neighbours are not.
HWY_INLINE bool IsSpiked(Vector squares, float dwarfed_below) {
  const auto dwarfed = hn::And(hn::Gt(squares, Zeros()), hn::Lt(squares, Splat(dwarfed_below)));
  return 2 * static_cast<int64_t>(hn::CountTrue(Floats(), dwarfed)) > kLanes;
}

HWY_INLINE bool IsZero(const float* values, int64_t depth) {
  Vector bits = Zeros();
  for (int64_t k = 0; k < depth; k += kLanes) bits = hn::Or(bits, Read(values + k));
  return hn::AllTrue(Floats(), hn::Eq(bits, Zeros()));
}

// Returns the products of the row's pairs, in the first lane of each set.
template <bool kPairs>
HWY_INLINE Words RoundRow(const float* values, int64_t depth, Vector multiplier, float* words,
                          int64_t chunk_stride) {
  Words pairs = hn::Zero(Integers());
  for (int64_t k = 0; k < depth; k += 2 * kLanes, words += chunk_stride) {
    const auto halves = [&](int64_t at) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      return hn::BitCast(Halves(), Rounded(Read(values + at), multiplier));
    };
    const Words chunk =
        hn::BitCast(Integers(), hn::ConcatEven(Halves(), halves(k + kLanes), halves(k)));
    Write(AsFloats(chunk), words);
    if (kPairs) pairs = AddProducts<true>(pairs, chunk, hn::ShiftRightLanes<1>(Integers(), chunk));
  }
  const Words lane = hn::And(hn::Iota(Integers(), 0), hn::Set(Integers(), kSetWords - 1));
  return hn::IfThenElseZero(hn::Eq(lane, hn::Zero(Integers())), pairs);
}

}  // namespace

template <bool kPairs>
bool QuantizePanel(const float* panel, int64_t depth, int64_t columns, const float* factors,
                   float* words, float* remainders) {
  HWY_ALIGN float inverses[kMaxFixedDepth];
  ForEachVector(depth, [&](int64_t k, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    Write(hn::Div(Splat(1), Read(factors + k, count)), inverses + k);
  });
  const int64_t width = RoundUp(columns, kLanes);
  for (int64_t column = 0; column < width; column += kLanes) {
    const int64_t strip = column - column % (kStripVectors * kLanes);
    const int64_t offset = strip * FixedColumnSize(depth) + column - strip;
    if (!QuantizeColumns<kPairs>({panel + column, width, depth, inverses},
                                 std::min(kStripVectors * kLanes, width - strip), words + offset,
                                 remainders + offset)) {
      return false;
    }
  }
  return true;
}

template <bool kPairs>
void QuantizeRows(const RowBlock& block, const FixedRows& given, int64_t first) {
  // A spiked row's other values are smaller than this, in units of its scale.
  constexpr float kFewBits = 128;
  const FixedRows rows = given;
  const RowGatherer gatherer(block);
  const int64_t depth = block.depth;
  const int64_t stride = RoundUp(depth, 2 * kLanes) + 2 * kLanes;
  const int64_t group_rows = std::min(kLanes, RowGroup::kFloats / stride);
  const float largest_norm = LargestNorm(depth);
  const float dwarfed_share = kFewBits * kFewBits * static_cast<float>(depth) / kLanes;
  RowGroup group;
  for (int i = 0; i < kLanes; ++i) group.squares[i] = group.peaks[i] = group.pairs[i] = Zeros();
  for (int64_t begin = 0; begin < block.count; begin += group_rows) {
    const int64_t count = std::min(group_rows, block.count - begin);
    for (int64_t i = 0; i < count; ++i) {
      Vector squares[2];
      Write(Zeros(), group.values + (i + 1) * stride - 3 * kLanes);
      gatherer.Gather(begin + i, group_rows, group.values + i * stride, squares);
      group.squares[i] = hn::Add(squares[0], squares[1]);
      group.peaks[i] = hn::Max(squares[0], squares[1]);
    }
    const Vector sums =
        ReduceEach(group.squares, [](Vector a, Vector b) HWY_ATTR { return a + b; });
    const Vector peaks =
        ReduceEach(group.peaks, [](Vector a, Vector b) HWY_ATTR { return hn::Max(a, b); });
    const auto usual = hn::And(hn::Gt(sums, Splat(0x1p-80F)), hn::Lt(sums, Splat(0x1p80F)));
    const Vector scale = ScaleFor<kPairs>(sums, peaks, largest_norm);
    HWY_ALIGN float multipliers[kLanes];
    HWY_ALIGN float dwarfed_below[kLanes];
    Write(hn::IfThenElseZero(usual, hn::Div(Splat(1), scale)), multipliers);
    Write(hn::Mul(hn::Mul(scale, scale), Splat(dwarfed_share)), dwarfed_below);
    float* scales = rows.scales + first + begin;
    Write(hn::IfThenElseZero(usual, scale), scales);
    for (int64_t i = 0; i < count; ++i) {
      const float* values = group.values + i * stride;
      group.pairs[i] =
          AsFloats(RoundRow<kPairs>(values, depth, Splat(multipliers[i]),
                                    rows.words + (first + begin + i) * kLanes, rows.chunk_stride));
      if (multipliers[i] > 0 ? IsSpiked(group.squares[i], dwarfed_below[i])
                             : !IsZero(values, depth)) {
        scales[i] = std::numeric_limits<float>::quiet_NaN();
      }
    }
    const auto add = [](Vector a, Vector b) HWY_ATTR { return AsFloats(AsWords(a) + AsWords(b)); };
    const Vector start =
        kPairs ? AsFloats(hn::Neg(AsWords(ReduceEach(group.pairs, add)))) : Zeros();
    Write(hn::IfThenElse(usual, start, AsFloats(hn::Set(Integers(), kZeroStart))),
          rows.starts + first + begin);
  }
}

template bool QuantizePanel<false>(const float*, int64_t, int64_t, const float*, float*, float*);
template void QuantizeRows<false>(const RowBlock&, const FixedRows&, int64_t);
#if HWY_TARGET == HWY_AVX3
template bool QuantizePanel<true>(const float*, int64_t, int64_t, const float*, float*, float*);
template void QuantizeRows<true>(const RowBlock&, const FixedRows&, int64_t);
#endif

}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
