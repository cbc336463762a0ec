// From sums or floats to integers of 8 or 16 bits.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/rescale.cc"
#include <hwy/foreach_target.h>

#include "devices/cpu/simd/narrow_integers-inl.h"
#include "ops/rescale.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

struct Absent {};

// Reads an operand, shifted left by its alignment. Narrow ones are stored as unsigned T, whatever
// their sign.
template <class T, bool kAligns = false>
class Operand {
 public:
  HWY_INLINE Operand(Words alignment, bool is_signed)
      : up_(Repeat((is_signed ? 32 : 31) - 8 * int32_t{sizeof(T)})),
        alignment_(sizeof(T) < 4 ? up_ - alignment : alignment),
        limit_(Repeat(INT32_MAX) >> alignment) {}

  template <class Count>
  HWY_INLINE Words At(const std::byte* data, int64_t index, Count count) const {
    const Words x = ReadWidened(reinterpret_cast<const T*>(data) + index, count);
    if constexpr (sizeof(T) < 4) return x << up_ >> alignment_;
    return kAligns ? hn::Clamp(x, hn::Not(limit_), limit_) << alignment_ : x;
  }

 private:
  Words up_;
  Words alignment_;
  Words limit_;
};

// The nearest integer within the bounds, which are whole.
HWY_INLINE Words RoundWithin(Vector x, Vector low, Vector high) {
  constexpr float kRounder = 0x1.8p23F;
  return AsWords(hn::Clamp(x, low, high) + Splat(kRounder)) - AsWords(Splat(kRounder));
}

// A few rows of one vector of columns.
template <bool kFloats, bool kAligns, class X, class Other, class Out, class Count>
HWY_INLINE void RescaleColumns(const RescaleBlock& block, int64_t row, int64_t end, int64_t column,
                               Count count) {
  constexpr bool kAdds = !std::is_same_v<Other, Absent>;
  const auto table = [&](RescaleRow index) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    return Read(block.table + index * block.table_stride + (block.uniform ? 0 : column));
  };
  const Operand<X, kAligns> first(table(kAlignmentRow), block.x_signed);
  const Operand<std::conditional_t<kAdds, Other, X>> second(table(kOtherAlignmentRow),
                                                            block.other_signed);
  const Words multipliers[] = {table(kMultiplierRow), table(kOtherMultiplierRow)};
  const Words bias = table(kBiasRow);
  const Longs long_bias = Joined(bias, table(kBiasHighRow));
  const Words shift = table(kShiftRow);
  const Words bounds[] = {Repeat(block.low), Repeat(block.high)};
  const auto real = [](Words x) HWY_ATTR { return hn::ConvertTo(Floats(), x); };
#pragma GCC unroll 2
  for (; row < end; ++row) {
    const int64_t index = row * block.out_stride + column;
    const Words x = first.At(block.x, row * block.x_stride + column, count);
    const Words other = kAdds ? second.At(block.other, index, count) : x;
    Words result;
    if constexpr (kFloats) {
      Vector rest = AsFloats(bias);
      if (kAdds) rest = Unfused(real(other) * AsFloats(multipliers[1])) + rest;
      result = RoundWithin(Unfused(real(x) * AsFloats(multipliers[0])) + rest, real(bounds[0]),
                           real(bounds[1])) +
               Repeat(block.zero_point);
    } else {
      Longs sum = AddLongProducts(long_bias, x, multipliers[0]);
      if (kAdds) sum = AddLongProducts(sum, other, multipliers[1]);
      result = hn::Clamp(HighWords(sum) >> shift, bounds[0], bounds[1]);
    }
    WriteNarrowed(result, reinterpret_cast<Out*>(block.out) + index, count);
  }
}

// Few enough rows at a time that their lines stay in the first cache.
template <bool kFloats, bool kAligns, class X, class Other, class Out>
void RescaleRows(const RescaleBlock& shared) {
  constexpr int64_t kRows = 32;
  const RescaleBlock block = shared;  // A copy, which the stores cannot change.
  for (int64_t row = 0; row < block.rows; row += kRows) {
    ForEachVector(block.columns, [&](int64_t column, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      RescaleColumns<kFloats, kAligns, X, Other, Out>(block, row, std::min(block.rows, row + kRows),
                                                      column, count);
    });
  }
}

template <bool kFloats, bool kAligns, class X>
IntegerKernels::Rescaler FindForOperand(const RescaleKind& kind) {
  const auto with = [&]<class Other>(Other /*other*/) {
    return kind.out_size == 1 ? RescaleRows<kFloats, kAligns, X, Other, uint8_t>
                              : RescaleRows<kFloats, kAligns, X, Other, uint16_t>;
  };
  if (kind.other_size == 0) return with(Absent());
  const uint8_t byte = 0;
  const uint16_t half = 0;
  return kind.other_size == 1 ? with(byte) : with(half);
}

template <bool kFloats>
IntegerKernels::Rescaler FindForArithmetic(const RescaleKind& kind) {
  return kind.x_size == 1   ? FindForOperand<kFloats, false, uint8_t>(kind)
         : kind.x_size == 2 ? FindForOperand<kFloats, false, uint16_t>(kind)
                            : FindForOperand<kFloats, false, int32_t>(kind);
}

IntegerKernels::Rescaler FindRescaler(const RescaleKind& kind) {
  if (kind.aligns_words) return FindForOperand<false, true, int32_t>(kind);
  return kind.floats ? FindForArithmetic<true>(kind) : FindForArithmetic<false>(kind);
}

void QuantizeRun(const float* in, int64_t size, float scale, int32_t zero_point, DataType type,
                 std::byte* out) {
  const Vector low = Splat(static_cast<float>(RangeOf(type).first - zero_point));
  const Vector high = Splat(static_cast<float>(RangeOf(type).second - zero_point));
  const auto run = [&](auto* to) HWY_ATTR {
    ForEachVector(size, [&](int64_t i, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      const Vector ratio = Read(in + i, count) / Splat(scale);
      const Words result = RoundWithin(ratio, low, high) + Repeat(zero_point);
      WriteNarrowed(hn::IfThenElseZero(hn::RebindMask(Integers(), hn::Eq(ratio, ratio)), result),
                    to + i, count);
    });
  };
  SizeOf(type) == 1 ? run(reinterpret_cast<uint8_t*>(out)) : run(reinterpret_cast<uint16_t*>(out));
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddRescaleKernels<HWY_TARGET>(IntegerKernels& kernels) {
  kernels.find_rescaler = HWY_NAMESPACE::FindRescaler;
  kernels.quantize = HWY_NAMESPACE::QuantizeRun;
}
