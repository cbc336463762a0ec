// Elementary functions and the activations built on them. All keep NaN, and are within a few 1e-7
// of the exact value, relative to the larger of it and the argument.
#if defined(RIDGELINE_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGELINE_MATH_INL_H_
#undef RIDGELINE_MATH_INL_H_
#else
#define RIDGELINE_MATH_INL_H_
#endif

#include <bit>
#include <cmath>
#include <limits>

#include "devices/cpu/simd/gelu_table.h"
#include "devices/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLog2E = 1.44269504F;

// first + x * (second + x * (...)).
template <class... Rest>
HWY_INLINE Vector Polynomial(Vector x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Splat(first);
  } else {
    return hn::MulAdd(Polynomial(x, rest...), x, Splat(first));
  }
}

// 2^x for |x| <= 1/2, by a minimax fit with a relative error of 1e-7.
HWY_INLINE Vector Exp2OfFraction(Vector x) {
  return Polynomial(x, 1.0F, 0.693146978F, 0.24022242F, 0.0555073377F, 0.0096715204F,
                    0.00132647461F);
}

// Adding this rounds a small number to an integer n, and leaves n + 127 in the sum's low bits.
constexpr float kRounder = 0x1.8p23F + 127;

// 2^n from n + kRounder: zero for n = -127 and infinity for n = 128.
HWY_INLINE Vector PowerOfTwo(Vector rounded) {
  return hn::BitCast(Floats(),
                     hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded)));
}

// 2^x for x <= 128; exactly zero from -126.5 down, and infinite from 127.5 up.
HWY_INLINE Vector Exp2(Vector x) {
  x = AtLeast(x, Splat(-127));
  const Vector rounded = hn::Add(x, Splat(kRounder));
  const Vector fraction = hn::Sub(x, hn::Sub(rounded, Splat(kRounder)));
  return hn::Mul(Exp2OfFraction(fraction), PowerOfTwo(rounded));
}

// e^x over the whole range. ln 2 is split so that the remainder is exact, and the power of two is
// applied in halves so that neither overflows early.
HWY_INLINE Vector Exponential(Vector x) {
  x = AtMost(AtLeast(x, Splat(-104)), Splat(89));
  const Vector half = hn::MulAdd(x, Splat(kLog2E / 2), Splat(kRounder));
  const Vector whole = hn::MulAdd(x, Splat(kLog2E), Splat(kRounder));
  const Vector n = hn::Sub(whole, Splat(kRounder));
  const Vector rest =
      hn::MulAdd(n, Splat(2.12194440e-4F), hn::NegMulAdd(n, Splat(0.693359375F), x));
  const Vector other_half = hn::Add(hn::Sub(whole, half), Splat(kRounder));
  return hn::Mul(hn::Mul(Exp2OfFraction(hn::Mul(rest, Splat(kLog2E))), PowerOfTwo(half)),
                 PowerOfTwo(other_half));
}

// x = m 2^n with m near 1, and log m = 2 atanh((m - 1) / (m + 1)) by its series.
HWY_INLINE Vector Logarithm(Vector x) {
  const hn::RebindToSigned<Floats> words;
  const auto bits = hn::BitCast(words, x);
  const auto n =
      hn::ShiftRight<23>(hn::Sub(bits, hn::Set(words, std::bit_cast<int32_t>(0.70710678F))));
  const Vector m = hn::BitCast(Floats(), hn::Sub(bits, hn::ShiftLeft<23>(n)));
  const Vector s = hn::Div(hn::Sub(m, Splat(1)), hn::Add(m, Splat(1)));
  const Vector series = Polynomial(hn::Mul(s, s), 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  const Vector y = hn::MulAdd(hn::ConvertTo(Floats(), n), Splat(0.693147181F), hn::Mul(s, series));
  const Vector outside = hn::IfThenElse(hn::Eq(x, Zeros()), Splat(-kInfinity), Splat(NAN));
  return hn::IfThenElse(hn::Gt(x, Zeros()), hn::IfThenElse(hn::Lt(x, Splat(kInfinity)), y, x),
                        outside);
}

// The quotient makes up for the rounding of 1 + x.
HWY_INLINE Vector LogOfOnePlus(Vector x) {
  const Vector sum = hn::Add(x, Splat(1));
  const Vector y = hn::Mul(Logarithm(sum), hn::Div(x, hn::Sub(sum, Splat(1))));
  return hn::IfThenElse(hn::Or(hn::Eq(sum, Splat(1)), hn::Eq(x, Splat(kInfinity))), x, y);
}

// sin(x - n pi) with the sign of (-1)^n, where n is an integer, or for the cosine half an odd one.
// Pi comes in three parts, whose products are exact only in a fused multiply-add. Without that, and
// for angles too large for three parts, the C library does the work.
template <bool kCosine>
HWY_INLINE Vector Sinusoid(Vector x) {
  if (HWY_UNLIKELY(!HWY_NATIVE_FMA ||
                   !hn::AllFalse(Floats(), hn::Gt(hn::Abs(x), Splat(0x1p18F))))) {
    float lanes[kLanes];
    Write(x, lanes);
    for (float& lane : lanes) lane = kCosine ? std::cos(lane) : std::sin(lane);
    return Read(lanes);
  }
  const Vector angle = hn::Abs(x);
  const Vector shift = Splat(kCosine ? 0.5F : 0);
  const Vector rounded = hn::Add(hn::MulAdd(angle, Splat(0.318309886F), shift), Splat(0x1.8p23F));
  const Vector n = hn::Sub(hn::Sub(rounded, Splat(0x1.8p23F)), shift);
  Vector rest = angle;
  for (const float part : {0x1.921fb6p1F, -0x1.777a5cp-24F, -0x1.ee59dap-49F}) {
    rest = hn::NegMulAdd(n, Splat(part), rest);
  }
  const Vector square = hn::Mul(rest, rest);
  const Vector series = Polynomial(square, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880,
                                   -1.0F / 39916800, 1.0F / 6227020800.0F);
  const Vector odd = hn::BitCast(
      Floats(), hn::ShiftLeft<31>(hn::BitCast(hn::RebindToUnsigned<Floats>(), rounded)));
  const Vector size =
      AtMost(AtLeast(hn::MulAdd(hn::Mul(rest, square), series, rest), Splat(-1)), Splat(1));
  return hn::Xor(size, kCosine ? odd : hn::Xor(odd, hn::Xor(x, angle)));
}

// numerator / (1 + 2^exponent).
HWY_INLINE Vector Logistic(Vector numerator, Vector exponent) {
  return hn::Div(numerator, hn::Add(Splat(1), Exp2(AtMost(exponent, Splat(128)))));
}

HWY_INLINE Vector Sigmoid(Vector x) { return Logistic(Splat(1), hn::Mul(x, Splat(-kLog2E))); }

HWY_INLINE Vector Silu(Vector x) { return Logistic(x, hn::Mul(x, Splat(-kLog2E))); }

// (1 + tanh(u)) / 2 is sigmoid(2 u).
HWY_INLINE Vector GeluTanh(Vector x) {
  constexpr float kFactor = -2 * 0.797884561F * kLog2E;
  return Logistic(x, hn::Mul(x, Polynomial(hn::Mul(x, x), kFactor, kFactor * 0.044715F)));
}

// An odd function that tends to 1: `series` near zero, where 1 - `gap` would cancel.
HWY_INLINE Vector Saturating(Vector x, Vector series, Vector gap) {
  return hn::IfThenElse(hn::Gt(hn::Abs(x), Splat(0.3F)),
                        hn::CopySignToAbs(hn::Sub(Splat(1), gap), x), hn::Mul(x, series));
}

HWY_INLINE Vector HyperbolicTangent(Vector x) {
  const Vector series =
      Polynomial(hn::Mul(x, x), 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835);
  return Saturating(x, series, Logistic(Splat(2), hn::Mul(hn::Abs(x), Splat(2 * kLog2E))));
}

// Beyond this, the normal tail is zero in float.
constexpr float kTailEnd = 14;

// The chance that a standard normal variable exceeds x, for x from 0 to kTailEnd. The polynomial is
// a minimax fit of its logarithm: the error is under 4e-7, and under 2e-4 of the value up to x = 6.
HWY_INLINE Vector NormalTail(Vector x) {
  return Exp2(Polynomial(x, -1.0F, -1.15113521F, -0.458938308F, -0.0532658938F, 0.00804857553F,
                         -0.000782731147F, 3.91631509e-05F, -5.50829059e-07F));
}

HWY_INLINE Vector ErrorFunction(Vector x) {
  constexpr float kSlope = 1.12837917F;  // 2 / sqrt(pi).
  const Vector series =
      Polynomial(hn::Mul(x, x), kSlope, -kSlope / 3, kSlope / 10, -kSlope / 42, kSlope / 216);
  const Vector tail = NormalTail(AtMost(hn::Mul(hn::Abs(x), Splat(1.41421356F)), Splat(kTailEnd)));
  return Saturating(x, series, hn::Add(tail, tail));
}

HWY_INLINE Vector Gelu(Vector x) {
#if HWY_TARGET == HWY_AVX3
  // A look-up in two registers costs as little as a multiplication, and makes this twice as fast.
  const Vector place = AtMost(AtLeast(hn::Mul(x, Splat(kPiecesPerUnit)), Splat(-16)), Splat(15));
  const __m512i piece =
      _mm512_cvt_roundps_epi32(place.raw, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  const Vector rest{_mm512_reduce_ps(place.raw, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)};
  const auto coefficient = [&](int degree) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    const float* table = kNormalPieces[degree];
    return Vector{_mm512_permutex2var_ps(Read(table).raw, piece, Read(table + kLanes).raw)};
  };
  Vector share = coefficient(4);
  RIDGELINE_UNROLL
  for (int degree = 3; degree >= 0; --degree) share = hn::MulAdd(share, rest, coefficient(degree));
  return hn::Mul(x, share);
#else
  const Vector tail = NormalTail(AtMost(hn::Abs(x), Splat(kTailEnd)));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, Zeros()), tail, hn::Sub(Splat(1), tail)));
#endif
}

}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
