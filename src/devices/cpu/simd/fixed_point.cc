// Products in 16-bit block fixed point, and their guard. See devices/cpu/fixed_point.h.
#include "devices/cpu/simd/fixed_point.h"

#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/fixed_point.cc"
#include <hwy/foreach_target.h>

#include <array>
#include <cmath>

#include "base/processor.h"
#include "devices/cpu/simd/panel-inl.h"
#include "devices/cpu/simd/row_block-inl.h"
#include "devices/cpu/simd/words-inl.h"

#if RIDGELINE_HAS_WORDS
HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

constexpr int kFixedTileRows = kHas32Registers ? 10 : 6;

// Rounding adds about 19,000 to a sum, so one of this size is good to 59 dB.
constexpr int32_t kTrustedSum = 1 << 24;

HWY_INLINE bool IsTrusted(Words sums) {
  return !hn::AllFalse(Integers(), hn::Gt(hn::Abs(sums), hn::Set(Integers(), kTrustedSum - 1)));
}

HWY_INLINE Vector Dequantize(Words sums, Vector column_scales, float row_scale) {
  return hn::Mul(hn::Mul(hn::ConvertTo(Floats(), sums), column_scales), Splat(row_scale));
}

// One half of each word with its remainder, in units of kRemainderUnit.
HWY_INLINE Vector WholeWeights(const float* words, int64_t remainder_offset, int half) {
  const int32_t one = 1 << (16 * half);
  const Words rest = AddProducts<false>(
      hn::Zero(Integers()), AsWords(Read(words + remainder_offset)), hn::Set(Integers(), one));
  return hn::ConvertTo(Floats(), AddProducts<false>(rest, AsWords(Read(words)),
                                                    hn::Set(Integers(), one << kRemainderBits)));
}

// The guard works through the depth in pieces of this many steps.
constexpr int64_t kPieceDepth = 256;
using Piece = float[kPieceDepth + kLanes];

// sums[m] += rows[m] times one vector of the weights, which are put together again from their words
// and remainders.
template <int kRows>
void AddInFloat(const Piece* rows, const float* factors, int64_t depth, const float* words,
                int64_t remainder_offset, int64_t stride, Vector scales, Vector* sums) {
  Vector totals[kRows];
  RIDGELINE_UNROLL
  for (int m = 0; m < kRows; ++m) totals[m] = sums[m];
  for (int64_t k = 0; k < depth; k += 2, words += stride) {
    Vector weights[2];
    RIDGELINE_UNROLL
    for (int half = 0; half < 2; ++half) {
      const Vector whole =
          hn::Mul(WholeWeights(words, remainder_offset, half), Splat(kRemainderUnit));
      weights[half] = hn::Mul(hn::Mul(whole, scales), Splat(factors[k + half]));
    }
    RIDGELINE_UNROLL
    for (int i = 0; i < 2 * kRows; ++i) {
      totals[i % kRows] =
          hn::MulAdd(Splat(rows[i % kRows][k + i / kRows]), weights[i / kRows], totals[i % kRows]);
    }
  }
  RIDGELINE_UNROLL
  for (int m = 0; m < kRows; ++m) sums[m] = totals[m];
}

template <int... kCounts>
constexpr auto ListFloatLoops(std::integer_sequence<int, kCounts...> /*counts*/) {
  return std::array{AddInFloat<kCounts + 1>...};
}

// One vector of the results of some rows, in f32 throughout.
void Recompute(const FixedProduct& product, std::span<const float* const> rows, int64_t vector,
               int64_t vectors, Vector* results) {
  static constexpr auto kLoops = ListFloatLoops(std::make_integer_sequence<int, kFixedTileRows>());
  const RowBlock& source = product.source;
  const int64_t stride = vectors * kLanes;
  const float* columns = product.b + vector * kLanes;
  std::fill_n(results, rows.size(), Zeros());
  for (int64_t done = 0; done < source.depth; done += kPieceDepth) {
    const int64_t depth = std::min(kPieceDepth, source.depth - done);
    const RowGatherer gatherer({rows.data(), std::ssize(rows), source.segment_offsets,
                                source.segment_length, source.start + done, depth});
    HWY_ALIGN Piece pieces[kFixedTileRows];

    for (int64_t m = 0; m < std::ssize(rows); ++m) gatherer.Copy(m, 0, pieces[m]);
    kLoops[rows.size() - 1](pieces, source.factors + done, depth,
                            columns + (kStripHeaderRows + done / 2) * stride,
                            product.remainder_offset, stride, Read(columns + stride), results);
  }
  product.recomputed->fetch_add(
      std::ssize(rows) * source.depth * std::min(kLanes, product.columns - vector * kLanes),
      std::memory_order_relaxed);
}

// What a row's outliers add to one vector of its results.
HWY_INLINE Vector MultiplyOutliers(const FixedProduct& product, const Outliers& outliers,
                                   int64_t vector, int64_t vectors) {
  const float* columns = product.b + vector * kLanes;
  Vector sum = Zeros();
  for (int i = 0; i < outliers.count; ++i) {
    const int step = outliers.steps[i];
    const float* words = columns + (kStripHeaderRows + step / 2) * vectors * kLanes;
    sum = hn::MulAdd(Splat(outliers.values[i]),
                     WholeWeights(words, product.remainder_offset, step % 2), sum);
  }
  return hn::Mul(hn::Mul(sum, Splat(kRemainderUnit)), Read(columns + vectors * kLanes));
}

// Turns the integer sums of a tile into its results, where some need work in f32.
HWY_NOINLINE void Repair(const FixedProduct& product, int64_t row, int rows, int vectors,
                         Vector* tile) {
  for (int n = 0; n < vectors; ++n) {
    const float* sources[kFixedTileRows];
    Vector* places[kFixedTileRows];
    size_t count = 0;
    for (int m = 0; m < rows; ++m) {
      Vector& sums = tile[m * vectors + n];
      const float scale = product.a.scales[row + m];
      if (IsTrusted(AsWords(sums)) && !std::isnan(scale)) {
        sums = Dequantize(AsWords(sums), Read(product.b + (vectors + n) * kLanes), std::abs(scale));
        if (scale < 0)
          sums = hn::Add(sums, MultiplyOutliers(product, product.a.outliers[row + m], n, vectors));
      } else {
        sources[count] = product.source.rows[row + m];
        places[count++] = &sums;
      }
    }
    if (count == 0) continue;
    Vector results[kFixedTileRows];
    Recompute(product, {sources, count}, n, vectors, results);
    for (size_t i = 0; i < count; ++i) *places[i] = results[i];
  }
}

// Pairing is as in devices/cpu/balance.h, but exact: the terms of a row or a column alone are in
// its start, and wrapping around does no harm.
template <bool kFused, bool kPairs>
struct FixedArithmetic {
  using Product = FixedProduct;
  static constexpr int kMaxRows = kFixedTileRows;
  static constexpr int kMaxVectors = kStripVectors;
  static constexpr int kPrefetchingTiles = 2;

  static int64_t RowsAlike(const Product& /*product*/, int64_t /*row*/, int64_t rows) {
    return rows;
  }

  template <int kRows, int kVectors, class Stream>
  static HWY_INLINE void AddSet(const float* a, const Stream& at, Vector (&sums)[kRows][kVectors]) {
    const auto word = [&](int m, int step) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      return AsWords(InRegister(Splat(a[m * kLanes + step])));
    };
    Words b[2][kVectors];
    if constexpr (kPairs) {
      RIDGELINE_UNROLL
      for (int i = 0; i < 2 * kVectors; ++i) {
        b[i % 2][i / 2] = AsWords(InRegister(at.B(i / 2, i % 2)));
      }
      RIDGELINE_UNROLL
      for (int m = 0; m < kRows; ++m) {
        const Words pair[2] = {word(m, 0), word(m, 1)};
        RIDGELINE_UNROLL
        for (int n = 0; n < kVectors; ++n) {
          sums[m][n] = AddProducts<kFused>(sums[m][n], AddHalves(pair[0], b[1][n]),
                                           AddHalves(pair[1], b[0][n]));
        }
      }
    }
    RIDGELINE_UNROLL
    for (int step = kPairs ? 2 : 0; step < kSetWords; ++step) {
      RIDGELINE_UNROLL
      for (int n = 0; n < kVectors; ++n) b[0][n] = AsWords(InRegister(at.B(n, step)));
      RIDGELINE_UNROLL
      for (int m = 0; m < kRows; ++m) {
        const Words single = word(m, step);
        RIDGELINE_UNROLL
        for (int n = 0; n < kVectors; ++n) {
          sums[m][n] = AddProducts<kFused>(sums[m][n], single, b[0][n]);
        }
      }
    }
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void ToResults(const Product& product, int64_t row,
                                   Vector (&sums)[kRows][kVectors]) {
    constexpr int kCount = kRows * kVectors;
    const auto sum = [&](int i) HWY_ATTR RIDGELINE_INLINE_LAMBDA -> Vector& {
      return sums[i / kVectors][i % kVectors];
    };
    const float* scales = product.a.scales + row;
    bool trusted = hn::AllTrue(Floats(), hn::Ge(Read(scales, kRows), Zeros()));
    RIDGELINE_UNROLL
    for (int i = 0; i < kCount; ++i) trusted = HWY_LIKELY(trusted) && IsTrusted(AsWords(sum(i)));
    if (HWY_LIKELY(trusted)) {
      RIDGELINE_UNROLL
      for (int i = 0; i < kCount; ++i) {
        sum(i) = Dequantize(AsWords(sum(i)), Read(product.b + (kVectors + i % kVectors) * kLanes),
                            scales[i / kVectors]);
      }
      return;
    }
    Vector tile[kCount];
    RIDGELINE_UNROLL
    for (int i = 0; i < kCount; ++i) tile[i] = InRegister(sum(i));
    Repair(product, row, kRows, kVectors, tile);
    RIDGELINE_UNROLL
    for (int i = 0; i < kCount; ++i) sum(i) = InRegister(tile[i]);
  }

  template <int kRows, int kVectors, class Stream>
  static HWY_INLINE void Sum(const Product& product, int64_t row, Stream& at,
                             Vector (&sums)[kRows][kVectors]) {
    RIDGELINE_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      sums[i / kVectors][i % kVectors] = InRegister(AsFloats(hn::Add(
          AsWords(Splat(product.a.starts[row + i / kVectors])), AsWords(at.B(i % kVectors, 0)))));
    }
    at.b += kStripHeaderRows * kVectors * kLanes;
    const float* a = product.a.words + row * kLanes;
    const int64_t next_chunk = product.a.chunk_stride - kLanes + kSetWords;
    int64_t word = 0;
    do {
      AddSet(a, at, sums);
      at.template Advance<kSetWords>();
      word += kSetWords;
      a += word % kLanes == 0 ? next_chunk : kSetWords;
    } while (word != product.segment_length);
    RIDGELINE_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = InRegister(sums[i / kVectors][i % kVectors]);
    ToResults(product, row, sums);
  }
};

template <class Arithmetic>
void MultiplyStrips(const FixedProduct& panel) {
  constexpr int64_t kStripColumns = kStripVectors * kLanes;
  const int64_t strip_size = kStripColumns * FixedColumnSize(panel.source.depth);
  FixedProduct strip = panel;
  strip.segment_count = 1;
  strip.segment_length = FixedWords(panel.source.depth);
  for (int64_t left = panel.columns; left > 0; left -= kStripColumns) {
    strip.columns = std::min(left, kStripColumns);
    strip.next_b = left > kStripColumns ? strip.b + strip_size : panel.next_b;
    MultiplyPanel<Arithmetic>(strip);
    strip.b += strip_size;
    strip.c += kStripColumns;
    for (int i = 0; i < strip.epilogue.addend_count; ++i) {
      strip.epilogue.addends[i].data += kStripColumns;
    }
  }
}

template <bool kFused, bool kPairs>
constexpr FixedKernels Kernels(std::string_view name, double speed) {
  return {name,
          kFixedTileRows,
          kStripVectors * kLanes,
          speed,
          kPairs ? 1 - 1.0 / kSetWords : 1,
          QuantizePanel<kPairs>,
          QuantizeRows<kPairs, true>,
          QuantizeRows<kPairs, false>,
          MultiplyStrips<FixedArithmetic<kFused, kPairs>>};
}

// Each needs more of the processor than the one before.
constexpr FixedKernels kKernels[] = {
    Kernels<false, false>("multiply and add", 1.5),
    Kernels<true, false>("vnni", 2),
#if HWY_TARGET == HWY_AVX3
    Kernels<true, true>("paired vnni", 2.6),
#endif
};

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddFixedKernels<HWY_TARGET>(Simd& simd) {
  simd.fixed = HWY_NAMESPACE::kKernels;
  simd.fixed_count = !HasVnni(HWY_TARGET == HWY_AVX3) ? 1
                     : AddsBesideMultiplying()        ? std::size(HWY_NAMESPACE::kKernels)
                                                      : 2;
}
#else
template <>
void ridgeline::cpu::AddFixedKernels<HWY_TARGET>(Simd& /*simd*/) {}
#endif
