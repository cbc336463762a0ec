// Scaling rows and columns to 16-bit integers, as devices/cpu/fixed_point.h describes.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/quantize.cc"
#include <hwy/foreach_target.h>

#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "devices/cpu/simd/fold-inl.h"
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

// The root of 2^31, less what rounding the sum of squares and then the elements can add.
HWY_INLINE float LargestNorm(int64_t depth) {
  const auto steps = static_cast<float>(depth);
  return 46340 * (1 - (steps + 16) * 0x1p-25F) - std::sqrt(steps);
}

// Pairing adds an element of `a` to one of `b`, so there each may use only half the range. This is
// how much of it a step's elements need.
template <bool kPairs>
constexpr float Room(int64_t step) {
  return kPairs && step / 2 % kSetWords < 2 ? 2 : 1;
}

// The inverse of a multiplier that keeps both the norm and the peak, with its Room, within their
// limits.
HWY_INLINE Vector ScaleFor(Vector squares, Vector peak_square, float largest_norm) {
  constexpr float kLargestElement = 32760;
  return hn::Sqrt(hn::Max(hn::Mul(squares, Splat(1 / (largest_norm * largest_norm))),
                          hn::Mul(peak_square, Splat(1 / (kLargestElement * kLargestElement)))));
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
    peak = hn::Max(peak, hn::Abs(hn::Mul(weight, Splat(Room<kPairs>(k)))));
  }
  const Vector sum = hn::Add(squares[0], squares[1]);
  if (!hn::AllTrue(Floats(), hn::Lt(sum, Splat(0x1p100F)))) return false;
  // The squares of tiny weights vanish, so there the peak stands for them all.
  const Vector scale = hn::IfThenElse(
      hn::Gt(peak, Splat(0x1p-45F)), ScaleFor(sum, hn::Mul(peak, peak), LargestNorm(columns.depth)),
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

// Calls body(step, first count, second count) for each two vectors of the depth.
template <class Body>
HWY_INLINE void ForEachChunk(int64_t depth, const Body& body) {
  int64_t k = 0;
  for (; k + 2 * kLanes <= depth; k += 2 * kLanes) body(k, Whole(), Whole());
  if (k < depth) body(k, std::min(kLanes, depth - k), std::max<int64_t>(depth - k - kLanes, 0));
}

// Quantises up to a vector's worth of rows together, so that each has one lane of the reductions.
// Dense rows are read in place, unless they have outliers to lose.
template <bool kPairs, bool kRemovesOutliers>
class RowGroup {
 public:
  HWY_INLINE explicit RowGroup(const RowBlock& block)
      : gatherer_(block),
        factors_(block.factors),
        depth_(block.depth),
        stride_(RoundUp(depth_, kLanes) + kLanes),
        largest_norm_(LargestNorm(depth_)) {
    for (int i = 0; i < kLanes; ++i) squares_[i] = peaks_[i] = pairs_[i] = Zeros();
  }

  int64_t capacity() const {
    return std::min<int64_t>(kLanes, std::size(copies_) / stride_ / kBatch * kBatch);
  }

  HWY_INLINE void Quantize(int64_t first, int64_t count, const FixedRows& rows) {
    for (int64_t i = 0; i < count; ++i) {
      if (!gatherer_.is_dense()) gatherer_.Copy(first + i, count, CopyOf(i));
      rows_[i] = gatherer_.is_dense() ? gatherer_.DenseRow(first + i) : CopyOf(i);
    }
    const int64_t batched = count / kBatch * kBatch;
    for (int64_t i = 0; i < batched; i += kBatch) Measure<kBatch>(i);
    for (int64_t i = batched; i < count; ++i) Measure<1>(i);
    ChooseScales();
    const uint32_t spiked = kRemovesOutliers ? RemoveOutliers(count, rows.outliers) : 0;
    const auto usual = hn::Gt(Read(scales_), Zeros());
    Write(hn::IfThenElseZero(usual, hn::Div(Splat(1), Read(scales_))), multipliers_);
    Write(Read(scales_), rows.scales);
    for (int64_t i = 0; i < batched; i += kBatch) Round<kBatch>(i, rows);
    for (int64_t i = batched; i < count; ++i) Round<1>(i, rows);
    Write(hn::IfThenElse(usual, Starts(), AsFloats(hn::Set(Integers(), kZeroStart))), rows.starts);
    if (spiked != 0 || !hn::AllFalse(Floats(), hn::AndNot(usual, hn::FirstN(Floats(), count)))) {
      MarkUnusual(count, spiked, rows.scales);
    }
  }

 private:
  static constexpr int kBatch = 4;  // Rows that take each pass together.
  // Sizes of a row's ordinary values, once rounded. Below the first its outliers are taken out. If
  // it then stays below the second, it runs in f32.
  static constexpr float kFewBits = 500;
  static constexpr float kTooFewBits = 128;
  // In each round, an outlier is what has more than this share of the row's squares.
  static constexpr float kOutlierShare = 1.0F / 24;
  static constexpr int kRounds = 3;

  HWY_INLINE float* CopyOf(int64_t i) { return copies_ + i * stride_; }

  template <class Count>
  HWY_INLINE Vector Balanced(const float* row, int64_t k, Count count) const {
    return hn::Mul(Read(row + k, count), Read(factors_ + k, count));
  }

  template <int kRows>
  HWY_INLINE void Measure(int64_t first) {
    static constexpr auto kSquaredRooms = [] {
      std::array<float, kLanes> rooms = {};
      for (int64_t k = 0; k < kLanes; ++k) rooms[k] = Room<kPairs>(k) * Room<kPairs>(k);
      return rooms;
    }();
    Vector sums[kRows][2];
    RIDGELINE_UNROLL
    for (int m = 0; m < kRows; ++m) sums[m][0] = sums[m][1] = Zeros();
    ForEachChunk(depth_,
                 [&](int64_t k, auto low_count, auto high_count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
                   RIDGELINE_UNROLL
                   for (int m = 0; m < kRows; ++m) {
                     const Vector low = Balanced(rows_[first + m], k, low_count);
                     const Vector high = Balanced(rows_[first + m], k + kLanes, high_count);
                     sums[m][0] = hn::MulAdd(low, low, sums[m][0]);
                     sums[m][1] = hn::MulAdd(high, high, sums[m][1]);
                   }
                 });
    RIDGELINE_UNROLL
    for (int m = 0; m < kRows; ++m) {
      squares_[first + m] = hn::Add(sums[m][0], sums[m][1]);
      peaks_[first + m] = hn::Mul(hn::Max(sums[m][0], sums[m][1]), Read(kSquaredRooms.data()));
    }
  }

  // Leaves the products of each row's pairs in the first lane of each set.
  template <int kRows>
  HWY_INLINE void Round(int64_t first, const FixedRows& out) {
    const float* rows[kRows];
    Vector multipliers[kRows];
    Vector pairs[kRows];
    RIDGELINE_UNROLL
    for (int m = 0; m < kRows; ++m) {
      rows[m] = rows_[first + m];
      multipliers[m] = Splat(multipliers_[first + m]);
      pairs[m] = Zeros();
    }
    float* words = out.words + first * kLanes;
    const int64_t chunk_stride = out.chunk_stride;
    const float* factors = factors_;
    ForEachChunk(depth_, [&](int64_t k, auto low_count,
                             auto high_count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      const Vector low_factors = Read(factors + k, low_count);
      const Vector high_factors = Read(factors + k + kLanes, high_count);
      RIDGELINE_UNROLL
      for (int m = 0; m < kRows; ++m) {
        const Vector low =
            Rounded(hn::Mul(Read(rows[m] + k, low_count), low_factors), multipliers[m]);
        const Vector high =
            Rounded(hn::Mul(Read(rows[m] + k + kLanes, high_count), high_factors), multipliers[m]);
        const Words chunk = hn::BitCast(
            Integers(),
            hn::ConcatEven(Halves(), hn::BitCast(Halves(), high), hn::BitCast(Halves(), low)));
        Write(AsFloats(chunk), words + m * kLanes);
        if (kPairs)
          pairs[m] = AddProducts<true>(pairs[m], chunk, hn::ShiftRightLanes<1>(Integers(), chunk));
      }
      words += chunk_stride;
    });
    RIDGELINE_UNROLL
    for (int m = 0; m < kRows; ++m) pairs_[first + m] = pairs[m];
  }

  HWY_INLINE Vector Starts() const {
    if (!kPairs) return Zeros();
    // Four rows fit in one vector, so only the sums across sets remain.
    Vector fours[kLanes / kSetWords];
    RIDGELINE_UNROLL
    for (int i = 0; i < kLanes; i += kSetWords) {
      const auto evens = [](Vector low, Vector high)
                             HWY_ATTR { return hn::ConcatEven(Floats(), high, low); };
      fours[i / kSetWords] =
          evens(evens(pairs_[i], pairs_[i + 1]), evens(pairs_[i + 2], pairs_[i + 3]));
    }
    const auto add = [](Vector a, Vector b) HWY_ATTR { return AsFloats(AsWords(a) + AsWords(b)); };
    return AsFloats(hn::Neg(AsWords(ReduceEach<kLanes / kSetWords>(fours, add))));
  }

  HWY_INLINE bool IsZero(int64_t i) const {
    Vector bits = Zeros();
    ForEachVector(depth_, [&](int64_t k, auto count)
                              HWY_ATTR { bits = hn::Or(bits, Read(rows_[i] + k, count)); });
    return hn::AllTrue(Floats(), hn::Eq(bits, Zeros()));
  }

  HWY_NOINLINE void MarkUnusual(int64_t count, uint32_t spiked, float* scales) const {
    for (int64_t i = 0; i < count; ++i) {
      const bool has_outliers = (spiked >> i & 1) != 0;
      if (scales_[i] > 0 ? has_outliers && IsSpiked(i, kTooFewBits) : has_outliers || !IsZero(i)) {
        scales[i] = std::numeric_limits<float>::quiet_NaN();
      } else if (has_outliers) {
        scales[i] = -scales_[i];
      }
    }
  }

  // The scale of a row that is not finite, or of extreme size, is zero.
  HWY_INLINE void ChooseScales() {
    const Vector sums = ReduceEach(squares_, [](Vector a, Vector b) HWY_ATTR { return a + b; });
    const Vector peaks =
        ReduceEach(peaks_, [](Vector a, Vector b) HWY_ATTR { return hn::Max(a, b); });
    const auto usual = hn::And(hn::Gt(sums, Splat(0x1p-80F)), hn::Lt(sums, Splat(0x1p80F)));
    Write(hn::IfThenElseZero(usual, ScaleFor(sums, peaks, largest_norm_)), scales_);
  }

  // Whether most lanes of the row hold values, but of less than `size` once rounded. Columns that
  // give the outliers no weight would then be inexact, which the guard misses if others do.
  HWY_INLINE bool IsSpiked(int64_t i, float size) const {
    const float limit =
        scales_[i] * scales_[i] * (size * size * static_cast<float>(depth_) / kLanes);
    const auto dwarfed = hn::And(hn::Gt(squares_[i], Zeros()), hn::Lt(squares_[i], Splat(limit)));
    return 2 * static_cast<int64_t>(hn::CountTrue(Floats(), dwarfed)) > kLanes;
  }

  // Returns a bit for each row that was spiked.
  HWY_INLINE uint32_t RemoveOutliers(int64_t count, Outliers* outliers) {
    uint32_t spiked = 0;
    for (int round = 0; round < kRounds; ++round) {
      bool changed = false;
      for (int64_t i = 0; i < count; ++i) {
        if (HWY_LIKELY(!IsSpiked(i, kFewBits))) continue;
        if (round == 0) outliers[i].count = 0;
        spiked |= 1U << i;
        RemoveLargest(i, outliers[i]);
        changed = true;
      }
      if (!changed) break;
      ChooseScales();
    }
    return spiked;
  }

  HWY_NOINLINE void RemoveLargest(int64_t i, Outliers& outliers) {
    const Vector limit = Splat(Total(squares_[i]) * kOutlierShare);
    const float* row = std::exchange(rows_[i], CopyOf(i));
    float* copy = CopyOf(i);
    ForEachVector(depth_, [&](int64_t k, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      const Vector value = Balanced(row, k, count);
      Write(Read(row + k, count), copy + k);
      for (auto large = hn::Gt(hn::Mul(value, value), limit);
           !hn::AllFalse(Floats(), large) && outliers.count < Outliers::kCapacity;) {
        const auto lane = hn::FindFirstTrue(Floats(), large);
        outliers.steps[outliers.count] = static_cast<uint16_t>(k + lane);
        outliers.values[outliers.count++] = std::exchange(copy[k + lane], 0) * factors_[k + lane];
        large = hn::AndNot(hn::FirstN(Floats(), lane + 1), large);
      }
    });
    Measure<1>(i);
  }

  RowGatherer gatherer_;
  const float* factors_;
  int64_t depth_;
  int64_t stride_;
  float largest_norm_;
  const float* rows_[kLanes];
  // For each row: sums of some of its squares, and the larger of two parts of each sum.
  Vector squares_[kLanes];
  Vector peaks_[kLanes];
  Vector pairs_[kLanes];
  HWY_ALIGN float scales_[kLanes];
  HWY_ALIGN float multipliers_[kLanes];
  HWY_ALIGN float copies_[kBatch * (kMaxFixedDepth + kLanes)];
};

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

template <bool kPairs, bool kRemovesOutliers>
void QuantizeRows(const RowBlock& block, const FixedRows& rows) {
  RowGroup<kPairs, kRemovesOutliers> group(block);
  const int64_t capacity = group.capacity();
  for (int64_t row = 0; row < block.count; row += capacity) {
    group.Quantize(row, std::min(capacity, block.count - row), rows.From(kLanes, row));
  }
}

template bool QuantizePanel<false>(const float*, int64_t, int64_t, const float*, float*, float*);
template void QuantizeRows<false, false>(const RowBlock&, const FixedRows&);
template void QuantizeRows<false, true>(const RowBlock&, const FixedRows&);
#if HWY_TARGET == HWY_AVX3
template bool QuantizePanel<true>(const float*, int64_t, int64_t, const float*, float*, float*);
template void QuantizeRows<true, false>(const RowBlock&, const FixedRows&);
template void QuantizeRows<true, true>(const RowBlock&, const FixedRows&);
#endif

}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
