// Vectors of 32-bit words and, on x86, the products of the two 16-bit integers in each.
#if defined(RIDGELINE_WORDS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGELINE_WORDS_INL_H_
#undef RIDGELINE_WORDS_INL_H_
#else
#define RIDGELINE_WORDS_INL_H_
#endif

#include "devices/cpu/simd/fixed_point.h"
#include "devices/cpu/simd/vector-inl.h"

#undef RIDGELINE_HAS_WORDS
#define RIDGELINE_HAS_WORDS (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2)

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {

using Integers = hn::ScalableTag<int32_t>;
using Words = hn::Vec<Integers>;

HWY_INLINE Words AsWords(Vector bits) { return hn::BitCast(Integers(), bits); }
HWY_INLINE Vector AsFloats(Words bits) { return hn::BitCast(Floats(), bits); }

#if RIDGELINE_HAS_WORDS
using Halves = hn::ScalableTag<int16_t>;

HWY_INLINE Words AddHalves(Words a, Words b) {
  return hn::BitCast(Integers(), hn::Add(hn::BitCast(Halves(), a), hn::BitCast(Halves(), b)));
}

// sum + a.low * b.low + a.high * b.high, modulo 2^32, by one VNNI instruction if kFused. As
// assembly it needs no compiler flag, and a sum may have the type of a Vector. GCC spills a tile of
// integer vectors.
template <bool kFused, class Sum>
HWY_INLINE Sum AddProducts(Sum sum, Words a, Words b) {
  if constexpr (!kFused) {
    Words products;
    asm volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
                 : "+v"(sum.raw), "=&v"(products.raw)
                 : "v"(a.raw), "v"(b.raw));
  } else if constexpr (HWY_TARGET == HWY_AVX3) {
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  } else {
    asm volatile("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
  }
  return sum;
}

// Defined in quantize.cc, for products that are paired and those that are not.
template <bool kPairs>
bool QuantizePanel(const float* panel, int64_t depth, int64_t columns, const float* factors,
                   float* words, float* remainders);
template <bool kPairs, bool kRemovesOutliers>
void QuantizeRows(const RowBlock& block, const FixedRows& rows);

// A remainder has this many bits after the point.
constexpr int kRemainderBits = 14;
constexpr float kRemainderUnit = 1.0F / (1 << kRemainderBits);
#endif

}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
