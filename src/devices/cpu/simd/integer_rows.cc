// Tables, softmax, normalisation and pooling of integers.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/integer_rows.cc"
#include <hwy/foreach_target.h>

#include "devices/cpu/simd/fold-inl.h"
#include "devices/cpu/simd/narrow_integers-inl.h"
#include "ops/integer_functions.h"
#include "ops/integer_product.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

// The sum of term(index, count) over the vectors of `size` elements. No lane may pass 2^18.
template <class Term>
HWY_INLINE int64_t SumOver(int64_t size, const Term& term) {
  constexpr int64_t kChunk = 4096;
  int64_t total = 0;
  for (int64_t start = 0; start < size; start += kChunk) {
    Words sum = Repeat(0);
    ForEachVector(std::min(kChunk, size - start),
                  [&](int64_t i, auto count)
                      HWY_ATTR RIDGELINE_INLINE_LAMBDA { sum = sum + term(start + i, count); });
    total += SumOfWords(sum);
  }
  return total;
}

HWY_INLINE uint16_t* Unsigned(int16_t* halves) { return reinterpret_cast<uint16_t*>(halves); }

#if HWY_TARGET == HWY_AVX3
constexpr int64_t kRegisterIntervals = 256;

// Several times faster than gathering.
void LookUpInRegisters(const LookupTable& table, const int16_t* in, int64_t size, int16_t* out) {
  using HalfVector = hn::Vec<Halves>;
  constexpr int64_t kCount = kLanesOf<int16_t>;
  HalfVector entries[kRegisterIntervals / kCount];
  HalfVector rises[kRegisterIntervals / kCount];
  RIDGELINE_UNROLL
  for (int i = 0; i < kRegisterIntervals / kCount; ++i) {
    entries[i] = Read(table.entries + i * kCount);
    rises[i] = Read(table.entries + i * kCount + 1) - entries[i];
  }
  const auto repeat = [](int value)
                          HWY_ATTR { return hn::Set(Halves(), static_cast<int16_t>(value)); };
  const auto bits = static_cast<int>(table.op.fraction_bits);
  const HalfVector highest = repeat((kRegisterIntervals / 2 << bits) - 1);
  const HalfVector relu_limit = repeat(table.op.adds_relu ? INT16_MAX : 0);
  const HalfVector raise = repeat(8 - bits);
  ForEachVector<int16_t>(size, [&](int64_t i, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    const HalfVector x = Read(in + i, count);
    // The index from the middle is in the high byte, and the fraction in the low one.
    const HalfVector position = hn::Clamp(x, hn::Not(highest), highest) << raise;
    const HalfVector index = hn::ShiftRight<8>(position);
    const auto second_quarter = hn::TestBit(index, repeat(64));
    const auto negative = index < hn::Zero(Halves());
    const auto pick = [&](const HalfVector* from) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      const auto quarter = [&](int first) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
        return HalfVector{
            _mm512_permutex2var_epi16(from[first].raw, index.raw, from[first + 1].raw)};
      };
      return hn::IfThenElse(negative, hn::IfThenElse(second_quarter, quarter(2), quarter(0)),
                            hn::IfThenElse(second_quarter, quarter(6), quarter(4)));
    };
    const HalfVector fraction = hn::ShiftLeft<7>(position & repeat(255));
    const HalfVector y = pick(entries) + hn::MulFixedPoint15(pick(rises), fraction);
    Write(hn::SaturatedAdd(y, hn::Clamp(x, hn::Zero(Halves()), relu_limit)), out + i, count);
  });
}
#endif

void LookUp(const LookupTable& table, const int16_t* in, int64_t size, int16_t* out) {
#if HWY_TARGET == HWY_AVX3
  if (table.intervals == kRegisterIntervals && table.entries != nullptr) {
    return LookUpInRegisters(table, in, size, out);
  }
#endif
  const auto bits = static_cast<int>(table.op.fraction_bits);
  const auto reach = static_cast<int32_t>(table.intervals / 2 << bits);
  const Words relu_limit = Repeat(table.op.adds_relu ? INT16_MAX : 0);
  const int32_t* pairs = table.pairs;
  ForEachVector(size, [&](int64_t i, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    const Words x = ReadWidened(in + i, count);
    const Words position = hn::Clamp(x + Repeat(reach), Repeat(0), Repeat(2 * reach - 1));
    const Words pair = hn::GatherIndex(Integers(), pairs, hn::ShiftRightSame(position, bits));
    const Words entry = hn::ShiftRight<16>(hn::ShiftLeft<16>(pair));
    const Words rise = (hn::ShiftRight<16>(pair) - entry) * (position & Repeat((1 << bits) - 1));
    const Words y = entry + hn::ShiftRightSame(rise + Repeat(1 << (bits - 1)), bits);
    WriteNarrowed(hn::Min(y + hn::Clamp(x, Repeat(0), relu_limit), Repeat(INT16_MAX)),
                  Unsigned(out) + i, count);
  });
}

HWY_INLINE Words WeightsAt(Words distance, Words multiplier, Words shift) {
  constexpr int kBits = IntegerSoftmax::kFractionBits;
  const Words exponent =
      hn::Min(distance, Repeat(IntegerSoftmax::kMaxDistance)) * multiplier >> shift;
  const Words fraction = exponent & Repeat((1 << kBits) - 1);
  Words power = Repeat(IntegerSoftmax::kCoefficients[3]);
  RIDGELINE_UNROLL
  for (int degree = 2; degree >= 0; --degree) {
    power = Repeat(IntegerSoftmax::kCoefficients[degree]) - hn::ShiftRight<kBits>(fraction * power);
  }
  return power >> hn::Min(hn::ShiftRight<kBits>(exponent), Repeat(31));
}

// Writes the masked scores, and returns their peak. `mask` may be null.
HWY_INLINE int32_t MaskScores(const int16_t* in, const int16_t* mask, int64_t size, int32_t* out) {
  Words peaks = Repeat(IntegerSoftmax::kMasked);
  ForEachVector(size, [&](int64_t i, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    Words x = ReadWidened(in + i, count);
    if (mask != nullptr) {
      const Words bias = ReadWidened(mask + i, count);
      x = hn::IfThenElse(bias == Repeat(IntegerSoftmax::kMask), Repeat(IntegerSoftmax::kMasked),
                         x + bias);
    }
    x = OrElse(x, count, IntegerSoftmax::kMasked);
    peaks = hn::Max(peaks, x);
    Write(x, out + i);
  });
  return Across<Maximizing>(Integers(), peaks);
}

void Softmax(const IntegerSoftmax& op, const SoftmaxRows& block, int32_t* scratch, int16_t* out) {
  const int64_t size = block.size;
  const int64_t stride = RoundUp(size, kLanes);
  int32_t peaks[SoftmaxRows::kMaxRows];
  int64_t sums[SoftmaxRows::kMaxRows];
  for (int64_t row = 0; row < block.rows; ++row) {
    peaks[row] =
        MaskScores(block.inputs[0][row], block.inputs[1][row], size, scratch + row * stride);
  }
  const Words multiplier = Repeat(static_cast<int32_t>(op.multiplier));
  const Words shift = Repeat(static_cast<int32_t>(op.shift));
  for (int64_t row = 0; row < block.rows; ++row) {
    int32_t* values = scratch + row * stride;
    const Words peak = Repeat(peaks[row]);
    sums[row] = SumOver(size, [&](int64_t i, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      const Words weights = WeightsAt(peak - Read(values + i), multiplier, shift);
      Write(weights, values + i);
      return OrElse(weights, count, 0);
    });
  }
  int32_t reciprocals[SoftmaxRows::kMaxRows];
  for (int64_t row = 0; row < block.rows; ++row)
    reciprocals[row] = op.Reciprocal(peaks[row], sums[row]);
  const Longs half = Joined(Repeat(0), Repeat(1));
  for (int64_t row = 0; row < block.rows; ++row, scratch += stride, out += size) {
    const Words reciprocal = Repeat(reciprocals[row]);
    ForEachVector(size, [&](int64_t i, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      const Words twice = HighWords(AddLongProducts(half, Read(scratch + i), reciprocal));
      WriteNarrowed(hn::Min(hn::ShiftRight<1>(twice), Repeat(32767)), Unsigned(out) + i, count);
    });
  }
}

void Normalize(const IntegerNorm& op, const int16_t* in, int64_t size, int32_t* out) {
  const auto sum = [&](const auto& change) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    return SumOver(size, [&](int64_t i, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      return change(ReadWidened(in + i, count));
    });
  };
  const int64_t squares = (sum([](Words x) HWY_ATTR { return hn::ShiftRight<15>(x * x); }) << 15) +
                          sum([](Words x) HWY_ATTR { return x * x & Repeat(32767); });
  const IntegerNorm::Terms terms = op.TermsOf(size, sum(Unchanged()), squares);
  const Longs zero = Joined(Repeat(0), Repeat(0));
  ForEachVector(size, [&](int64_t i, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    const Words deviation =
        ReadWidened(in + i, count) * Repeat(IntegerNorm::kMeanUnit) - Repeat(terms.mean);
    Write(HighWords(AddLongProducts(zero, hn::ShiftLeft<10>(deviation), Repeat(terms.reciprocal))),
          out + i, count);
  });
}

// Rounds towards zero.
HWY_INLINE void Divide(int32_t* values, int64_t size, int64_t divisor) {
  const hn::ScalableTag<double> doubles;
  const hn::Rebind<int32_t, decltype(doubles)> words;
  int64_t i = 0;
  for (; i + kLanesOf<double> <= size; i += kLanesOf<double>) {
    const auto real = hn::PromoteTo(doubles, hn::LoadU(words, values + i));
    hn::StoreU(hn::DemoteTo(words, real / hn::Set(doubles, static_cast<double>(divisor))), words,
               values + i);
  }
  for (; i < size; ++i) values[i] = static_cast<int32_t>(values[i] / divisor);
}

template <class T>
void PoolPixels(const WindowRowOf<std::byte> row, int64_t row_divisor,
                const int64_t* column_divisors) {
  using Combine = std::conditional_t<sizeof(T) == sizeof(int32_t), Summing, Maximizing>;
  const int64_t channels = row.channels / int64_t{sizeof(T)};
  for (int64_t x = 0; x < row.x.output; ++x) {
    const TapRange taps = TapsInside(row.x, x);
    T* out = reinterpret_cast<T*>(row.output) + x * channels;
    ForEachVector<T>(channels, [&](int64_t channel, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      VectorOf<T> result = hn::Set(hn::ScalableTag<T>(), Combine::template kIdentity<T>);
      for (int64_t y = 0; y < row.window_rows; ++y) {
        const T* in = reinterpret_cast<const T*>(row.input + y * row.input_row_stride) +
                      taps.first_input * channels + channel;
        for (int64_t tap = 0; tap < taps.count; ++tap) {
          result = Combine()(result, Read(in + tap * row.x.dilation * channels, count));
        }
      }
      Write(result, out + channel, count);
    });
    if constexpr (sizeof(T) == sizeof(int32_t)) {
      Divide(out, channels, row_divisor * column_divisors[x]);
    }
  }
}

void PoolRow(DataType type, const WindowRowOf<std::byte>& row, int64_t row_divisor,
             const int64_t* column_divisors) {
  Dispatch(NarrowTypes::With<int32_t>(), type, []<class T>() { return PoolPixels<T>; })(
      row, row_divisor, column_divisors);
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddIntegerRowKernels<HWY_TARGET>(IntegerKernels& kernels) {
  kernels.look_up = HWY_NAMESPACE::LookUp;
  kernels.softmax = HWY_NAMESPACE::Softmax;
  kernels.normalize = HWY_NAMESPACE::Normalize;
  kernels.pool_row = HWY_NAMESPACE::PoolRow;
}
