// Casts to and from float32, as quantised and float16 models have them.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/casts.cc"
#include <hwy/foreach_target.h>

#include "devices/cpu/simd/vector-inl.h"
#include "ops/integer_product.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

using Words = hn::RebindToSigned<Floats>;

template <class From>
HWY_INLINE Vector ReadAsFloats(const From* from) {
  const auto stored = hn::LoadU(hn::Rebind<From, Floats>(), from);
  if constexpr (std::is_same_v<From, float>) {
    return stored;
  } else if constexpr (std::is_same_v<From, int32_t>) {
    return hn::ConvertTo(Floats(), stored);
  } else if constexpr (std::is_integral_v<From>) {
    return hn::ConvertTo(Floats(), hn::PromoteTo(Words(), stored));
  } else {
    return hn::PromoteTo(Floats(), stored);
  }
}

// Integers saturate, and NaN becomes zero.
template <class To>
HWY_INLINE void WriteAs(Vector x, To* to) {
  const hn::Rebind<To, Floats> stored;
  if constexpr (std::is_same_v<To, float>) {
    Write(x, to);
  } else if constexpr (std::is_same_v<To, int32_t>) {
    hn::StoreU(hn::ConvertTo(stored, hn::IfThenElseZero(hn::Eq(x, x), x)), stored, to);
  } else if constexpr (std::is_integral_v<To>) {
    x = hn::Clamp(hn::IfThenElseZero(hn::Eq(x, x), x), Splat(hwy::LimitsMin<To>()),
                  Splat(hwy::LimitsMax<To>()));
    hn::StoreU(hn::DemoteTo(stored, hn::ConvertTo(Words(), x)), stored, to);
  } else {
    hn::StoreU(hn::DemoteTo(stored, x), stored, to);
  }
}

template <class From, class To>
HWY_INLINE void CastVector(const From* from, To* to) {
  if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
    const auto words = hn::PromoteTo(Words(), hn::LoadU(hn::Rebind<From, Floats>(), from));
    if constexpr (sizeof(To) == sizeof(int32_t)) {
      Write(words, to);
    } else {
      const hn::ScalableTag<int64_t> longs;
      int32_t lanes[kLanes];
      Write(words, lanes);
      for (int64_t i = 0; i < kLanes; i += kLanesOf<int64_t>) {
        Write(hn::PromoteTo(longs, hn::LoadU(hn::Rebind<int32_t, decltype(longs)>(), lanes + i)),
              to + i);
      }
    }
  } else {
    WriteAs(ReadAsFloats(from), to);
  }
}

template <class From, class To>
void CastBlock(const BlockOperand* arguments, std::byte* out, int64_t out_row_stride, int64_t rows,
               int64_t columns) {
  const BlockOperand source = arguments[0];
  for (int64_t row = 0; row < rows; ++row) {
    const From* from = reinterpret_cast<const From*>(source.data) + row * source.row_stride;
    To* to = reinterpret_cast<To*>(out) + row * out_row_stride;
    From some[kLanes] = {};
    To converted[kLanes];
    if (source.column_stride == 0) {
      some[0] = *from;
      CastVector(some, converted);
      std::fill_n(to, columns, converted[0]);
      continue;
    }
    int64_t done = 0;
    for (; done + kLanes <= columns; done += kLanes) CastVector(from + done, to + done);
    if (done == columns) continue;
    std::copy_n(from + done, columns % kLanes, some);
    CastVector(some, converted);
    std::copy_n(converted, columns % kLanes, to + done);
  }
}

template <class T>
BlockFunction EitherWay(bool to_float) {
  return to_float ? CastBlock<T, float> : CastBlock<float, T>;
}

BlockFunction FindCast(DataType from, DataType to) {
  if ((to == DataType::kI32 || to == DataType::kI64) && NarrowTypes::Contains(from)) {
    return Dispatch(NarrowTypes(), from, [&]<class T>() {
      return to == DataType::kI32 ? CastBlock<T, int32_t> : CastBlock<T, int64_t>;
    });
  }
  const bool to_float = to == DataType::kF32;
  if (!to_float && from != DataType::kF32) return nullptr;
  switch (to_float ? from : to) {
    case DataType::kBool:
      return to_float ? CastBlock<uint8_t, float> : nullptr;
    case DataType::kU8:
      return EitherWay<uint8_t>(to_float);
    case DataType::kI8:
      return EitherWay<int8_t>(to_float);
    case DataType::kU16:
      return EitherWay<uint16_t>(to_float);
    case DataType::kI16:
      return EitherWay<int16_t>(to_float);
    case DataType::kI32:
      return EitherWay<int32_t>(to_float);
// Where Highway emulates float16, it neither rounds to even nor keeps infinities.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    case DataType::kF16:
      return EitherWay<hwy::float16_t>(to_float);
#endif
    default:
      return nullptr;
  }
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddCastKernels<HWY_TARGET>(Simd& simd) {
  simd.find_cast = HWY_NAMESPACE::FindCast;
}
