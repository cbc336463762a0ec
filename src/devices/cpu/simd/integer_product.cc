// Exact products of 8-bit and 16-bit integers.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/integer_product.cc"
#include <hwy/foreach_target.h>

#include <limits>

#include "base/processor.h"
#include "devices/cpu/simd/integer_steps-inl.h"
#include "devices/cpu/simd/panel-inl.h"
#include "ops/integer_product.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

template <class Steps>
struct IntegerArithmetic {
  using Product = IntegerPanel;
  static constexpr int kMaxRows = kTileRows;
  static constexpr int kMaxVectors = kPanelVectors;
  static constexpr int kPrefetchingTiles = 3;

  static int64_t RowsAlike(const Product& /*product*/, int64_t /*row*/, int64_t rows) {
    return rows;
  }

  template <int kRows, int kVectors>
  static HWY_INLINE void Start(const Product& product, int64_t row,
                               Vector (&sums)[kRows][kVectors]) {
    RIDGELINE_UNROLL
    for (int n = 0; n < kVectors; ++n) {
      const Words start = StartOf(product, n * kLanes);
      RIDGELINE_UNROLL
      for (int m = 0; m < kRows; ++m) sums[m][n] = AsFloats(start);
    }
    if (product.row_sums == nullptr) return;
    RIDGELINE_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      Vector& sum = sums[i / kVectors][i % kVectors];
      sum = AsFloats(AsWords(sum) - Repeat(product.row_sums[row + i / kVectors]) *
                                        Read(product.column_zeros + i % kVectors * kLanes));
    }
  }

  template <int kRows, int kVectors, class Stream>
  static HWY_INLINE void Sum(const Product& product, int64_t row, Stream& at,
                             Vector (&sums)[kRows][kVectors]) {
    Start(product, row, sums);
    const std::byte* starts[kRows];
    RIDGELINE_UNROLL
    for (int m = 0; m < kRows; ++m) starts[m] = product.starts[row + m];
    int64_t segment = 0;
    do {
      int64_t k = product.segment_offsets[segment];
      const int64_t end = k + product.segment_length * 4;
      do {
        Words b[kVectors];
        RIDGELINE_UNROLL
        for (int n = 0; n < kVectors; ++n) b[n] = AsWords(InRegister(at.B(n, 0)));
        RIDGELINE_UNROLL
        for (int m = 0; m < kRows; ++m) {
          int32_t word = 0;
          std::memcpy(&word, starts[m] + k, sizeof(word));
          const Words a = Steps::Ready(Repeat(word));
          RIDGELINE_UNROLL
          for (int n = 0; n < kVectors; ++n) sums[m][n] = Steps::Add(sums[m][n], a, b[n]);
        }
        at.template Advance<1>();
      } while ((k += 4) != end);
    } while (++segment < product.segment_count);
  }
};

float MostSquares(const IntegerPanel& shared) {
  const IntegerPanel panel = shared;
  float most = 0;
  for (int64_t row = 0; row < panel.rows; ++row) {
    Vector squares = Zeros();
    for (int64_t segment = 0; segment < panel.segment_count; ++segment) {
      const auto* words =
          reinterpret_cast<const int32_t*>(panel.starts[row] + panel.segment_offsets[segment]);
      ForEachVector(panel.segment_length, [&](int64_t k,
                                              auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
        const Words x = Read(words + k, count);
        // Only 2^31 wraps around.
        squares = squares +
                  hn::Abs(hn::ConvertTo(Floats(), AsWords(HalfSteps<false>::Add(Zeros(), x, x))));
      });
    }
    most = std::max(most, Total(squares));
  }
  return most;
}

bool JoinSums(int32_t* high, const int32_t* low, int64_t rows, int64_t columns) {
  const auto for_each = [&](const auto& body) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    for (int64_t start = 0; start < rows * kMaxPanelColumns; start += kMaxPanelColumns) {
      ForEachVector(columns, [&](int64_t n, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
        body(start + n, Read(high + start + n, count), Read(low + start + n, count));
      });
    }
  };
  Words excess = Repeat(0);
  for_each([&](int64_t /*index*/, Words upper, Words lower) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    const Words quotient = hn::ShiftRight<1>(upper) + hn::ShiftRight<9>(lower);
    excess = excess | hn::ShiftRight<22>(hn::Abs(quotient) + Repeat(2));
  });
  if (!hn::AllTrue(Integers(), excess == Repeat(0))) return false;
  for_each([&](int64_t index, Words upper, Words lower) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    Write(hn::ShiftLeft<8>(upper) + lower, high + index);
  });
  return true;
}

template <class T, class Stored>
HWY_NOINLINE RowTotals WriteRuns(const std::byte* row, const RowRuns runs, int32_t offset,
                                 RowForm form, std::byte* out) {
  const int64_t padded = RoundUp(runs.length, 4 / sizeof(Stored));
  Words sum = Repeat(0);
  Words bits = Repeat(0);
  Vector squares[2] = {Zeros(), Zeros()};
  auto* to = reinterpret_cast<Stored*>(out);
  for (int64_t run = 0; run < runs.count; ++run, to += padded) {
    const auto* from = reinterpret_cast<const T*>(row + runs.offsets[run]);
    ForEachVector(runs.length, [&](int64_t k, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      Words x = OrElse(ReadWidened(from + k, count) - Repeat(offset), count, 0);
      if constexpr (sizeof(Stored) == sizeof(int16_t)) {
        const Vector real = hn::ConvertTo(Floats(), x);
        squares[0] = std::exchange(squares[1], hn::MulAdd(real, real, squares[0]));
        if (sizeof(T) > 1) bits = hn::Or(bits, x + Repeat(32768));
        if (HWY_UNLIKELY(form != RowForm::kHalves)) {
          x = form == RowForm::kHighBytes ? hn::ShiftRight<8>(x) : hn::And(x, Repeat(255));
        }
      } else {
        sum = sum + x;
      }
      if constexpr (sizeof(Stored) == sizeof(int32_t)) {
        Write(x, to + k, count);
      } else {
        WriteNarrowed(x, to + k, count);
      }
    });
    for (int64_t k = runs.length; k < padded; ++k) to[k] = 0;
  }
  if constexpr (sizeof(Stored) != sizeof(int16_t)) return {SumOfWords(sum)};
  const bool fits = hn::AllTrue(Integers(), hn::Eq(hn::ShiftRight<16>(bits), Repeat(0)));
  return {0, fits ? Total(squares[0] + squares[1]) : std::numeric_limits<float>::infinity()};
}

RowTotals WriteRow(const std::byte* row, const RowRuns& runs, int32_t offset, RowForm form,
                   std::byte* out) {
  const auto write = Dispatch(NarrowTypes(), runs.type, [&]<class T>() {
    return form == RowForm::kBytes   ? WriteRuns<T, uint8_t>
           : form == RowForm::kWords ? WriteRuns<T, int32_t>
                                     : WriteRuns<T, uint16_t>;
  });
  return write(row, runs, offset, form, out);
}

template <class Steps>
constexpr IntegerKernels::Multiplier kMultiplier = MultiplyPanel<IntegerArithmetic<Steps>>;

void AddKernels(IntegerKernels& kernels) {
  kernels.multiply_halves = kMultiplier<HalfSteps<false>>;
  kernels.most_squares = MostSquares;
  kernels.join_sums = JoinSums;
  kernels.write_row = WriteRow;
#if RIDGELINE_HAS_WORDS
  if (!HasVnni(HWY_TARGET == HWY_AVX3)) return;
  kernels.multiply_halves = kMultiplier<HalfSteps<true>>;
  kernels.byte_type = DataType::kU8;
#elif HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64
  if (!HasNeonDotProduct()) return;
  kernels.byte_type = DataType::kI8;
#endif
  if constexpr (RIDGELINE_HAS_WORDS || (HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64)) {
    kernels.multiply_bytes[0] = kMultiplier<ByteSteps<false>>;
    kernels.multiply_bytes[1] = kMultiplier<ByteSteps<true>>;
  }
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddIntegerProductKernels<HWY_TARGET>(IntegerKernels& kernels) {
  HWY_NAMESPACE::AddKernels(kernels);
}
