// The multiply-accumulate steps of exact integer products.
#if defined(RIDGELINE_INTEGER_STEPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGELINE_INTEGER_STEPS_INL_H_
#undef RIDGELINE_INTEGER_STEPS_INL_H_
#else
#define RIDGELINE_INTEGER_STEPS_INL_H_
#endif

#include "devices/cpu/simd/narrow_integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {

// Each kind of step adds the products within each word to a sum, whose bits are an int32.

template <bool kFused>
struct HalfSteps {
  static HWY_INLINE Words Ready(Words a) { return a; }
  static HWY_INLINE Vector Add(Vector sum, Words a, Words b) {
#if RIDGELINE_HAS_WORDS
    return AddProducts<kFused>(sum, a, b);
#else
    const auto low = [](Words x) HWY_ATTR { return hn::ShiftRight<16>(hn::ShiftLeft<16>(x)); };
    return AsFloats(AsWords(sum) + low(a) * low(b) + hn::ShiftRight<16>(a) * hn::ShiftRight<16>(b));
#endif
  }
};

// As assembly, these need no compiler flag.
template <bool kFlips>
struct ByteSteps {
  static HWY_INLINE Words Ready(Words a) {
    return kFlips ? hn::Xor(a, Repeat(static_cast<int32_t>(0x80808080))) : a;
  }
  static HWY_INLINE Vector Add(Vector sum, [[maybe_unused]] Words a, [[maybe_unused]] Words b) {
#if HWY_TARGET == HWY_AVX3
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_AVX2
    asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#elif HWY_TARGET == HWY_NEON && defined(__ARM_FEATURE_DOTPROD)
    asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(a.raw), "w"(b.raw));
#elif HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64
    asm(".arch armv8.2-a+dotprod+crypto; sdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(a.raw), "w"(b.raw));
#endif
    return sum;
  }
};

HWY_INLINE Words StartOf(const IntegerPanel& panel, int64_t column) {
  return panel.zero == 0 ? Repeat(0) : Repeat(-panel.zero) * Read(panel.column_sums + column);
}

}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
