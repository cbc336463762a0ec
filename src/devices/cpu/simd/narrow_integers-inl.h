// Integers of 8 or 16 bits in memory, as vectors of int32; and products of those in 64 bits.
#if defined(RIDGELINE_NARROW_INTEGERS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGELINE_NARROW_INTEGERS_INL_H_
#undef RIDGELINE_NARROW_INTEGERS_INL_H_
#else
#define RIDGELINE_NARROW_INTEGERS_INL_H_
#endif

#include "devices/cpu/simd/integer.h"
#include "devices/cpu/simd/words-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {

HWY_INLINE Words Repeat(int32_t value) { return hn::Set(Integers(), value); }

HWY_INLINE int32_t SumOfWords(Words x) { return hn::GetLane(hn::SumOfLanes(Integers(), x)); }

// Keeps the first `count` lanes, and gives the others `fill`.
HWY_INLINE Words OrElse(Words x, Whole /*count*/, int32_t /*fill*/) { return x; }
HWY_INLINE Words OrElse(Words x, int64_t count, int32_t fill) {
  return hn::IfThenElse(hn::FirstN(Integers(), count), x, Repeat(fill));
}

template <class T>
HWY_INLINE Words Widened(hn::Vec<hn::Rebind<T, Integers>> narrow) {
  if constexpr (sizeof(T) == sizeof(int32_t)) {
    return narrow;
  } else {
    return hn::PromoteTo(Integers(), narrow);
  }
}

template <class T>
HWY_INLINE Words ReadWidened(const T* from, Whole /*count*/) {
  return Widened<T>(hn::LoadU(hn::Rebind<T, Integers>(), from));
}

// The other lanes are zero.
template <class T>
HWY_INLINE Words ReadWidened(const T* from, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  T lanes[kLanes] = {};
  std::memcpy(lanes, from, count * sizeof(T));
  return ReadWidened(lanes, Whole());
#else
  const hn::Rebind<T, Integers> tag;
  return Widened<T>(hn::MaskedLoad(hn::FirstN(tag, count), tag, from));
#endif
}

// Stores the low bits of each lane. T is unsigned.
template <class T, class Count>
HWY_INLINE void WriteNarrowed(Words x, T* to, Count count) {
  const hn::Rebind<T, Integers> tag;
#if HWY_TARGET == HWY_AVX3
  hn::Vec<decltype(tag)> narrow;  // Highway takes two shuffles.
  if constexpr (sizeof(T) == 1) narrow.raw = _mm512_cvtepi32_epi8(x.raw);
  if constexpr (sizeof(T) == 2) narrow.raw = _mm512_cvtepi32_epi16(x.raw);
#else
  const auto narrow = hn::TruncateTo(tag, hn::BitCast(hn::RebindToUnsigned<Integers>(), x));
#endif
  if constexpr (std::is_same_v<Count, Whole>) {
    hn::StoreU(narrow, tag, to);
  } else if constexpr (HWY_MEM_OPS_MIGHT_FAULT) {
    T lanes[kLanes];
    hn::StoreU(narrow, tag, lanes);
    std::memcpy(to, lanes, count * sizeof(T));
  } else {
    hn::BlendedStore(narrow, hn::FirstN(tag, count), tag, to);
  }
}

#if HWY_TARGET == HWY_SCALAR
using Longs = int64_t;

HWY_INLINE Longs Joined(Words low, Words high) {
  return Longs{hn::GetLane(high)} << 32 | static_cast<uint32_t>(hn::GetLane(low));
}
HWY_INLINE Longs AddLongProducts(Longs sum, Words a, Words b) {
  return sum + Longs{hn::GetLane(a)} * hn::GetLane(b);
}
HWY_INLINE Words HighWords(Longs x) { return Repeat(static_cast<int32_t>(x >> 32)); }
#else
using LongLanes = hn::ScalableTag<int64_t>;

// An int64 for each lane of a vector of words.
struct Longs {
  hn::Vec<LongLanes> even;
  hn::Vec<LongLanes> odd;
};

// Moves each odd lane to the even one before it.
template <class V>
HWY_INLINE Words OddToEven(V x) {
  return hn::BitCast(Integers(), hn::ShiftRight<32>(hn::BitCast(hn::ScalableTag<uint64_t>(), x)));
}

HWY_INLINE Longs Joined(Words low, Words high) {
  return {hn::BitCast(LongLanes(), hn::OddEven(hn::DupEven(high), low)),
          hn::BitCast(LongLanes(), hn::OddEven(high, OddToEven(low)))};
}
HWY_INLINE Longs AddLongProducts(Longs sum, Words a, Words b) {
  return {sum.even + hn::MulEven(a, b), sum.odd + hn::MulEven(OddToEven(a), OddToEven(b))};
}
HWY_INLINE Words HighWords(Longs x) {
#if HWY_TARGET == HWY_AVX3
  return Words{_mm512_mask_shuffle_epi32(x.odd.raw, 0x5555, x.even.raw, _MM_PERM_DDBB)};
#else
  return hn::OddEven(hn::BitCast(Integers(), x.odd), OddToEven(x.even));
#endif
}
#endif

}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
