// The functions that only the elementwise language needs. Each is within 6 units in the last place.
#if defined(RIDGELINE_RARE_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGELINE_RARE_MATH_INL_H_
#undef RIDGELINE_RARE_MATH_INL_H_
#else
#define RIDGELINE_RARE_MATH_INL_H_
#endif

#include <numbers>

#include "devices/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {

constexpr float kHalfPi = std::numbers::pi_v<float> / 2;

// With x = n ln 2 + r, this is 2^n (e^r - 1) + 2^n - 1. It is taken at half size, since 2^n may
// overflow where the result does not.
HWY_INLINE Vector ExponentialMinusOne(Vector x) {
  const Vector bounded = AtMost(AtLeast(x, Splat(-20)), Splat(89));
  const Vector whole = hn::MulAdd(bounded, Splat(kLog2E), Splat(kRounder));
  const Vector n = hn::Sub(whole, Splat(kRounder));
  const Vector r =
      hn::MulAdd(n, Splat(2.12194440e-4F), hn::NegMulAdd(n, Splat(0.693359375F), bounded));
  const Vector series =
      Polynomial(r, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040);
  const Vector small = hn::MulAdd(hn::Mul(r, r), series, r);
  const Vector power = PowerOfTwo(hn::Sub(whole, Splat(1)));
  const Vector half = hn::MulAdd(power, small, hn::Sub(power, Splat(0.5F)));
  return hn::CopySign(hn::IfThenElse(hn::Eq(n, Zeros()), small, hn::Add(half, half)), x);
}

// 2 sinh x cosh x of half the argument, so that nothing overflows early.
HWY_INLINE Vector HyperbolicSine(Vector x) {
  const Vector rise = ExponentialMinusOne(hn::Mul(AtMost(hn::Abs(x), Splat(90)), Splat(0.5F)));
  const Vector power = hn::Add(rise, Splat(1));
  const Vector inverse = hn::Div(Splat(1), power);
  const Vector y =
      hn::Mul(hn::MulAdd(rise, inverse, rise), hn::Mul(hn::Add(power, inverse), Splat(0.5F)));
  return hn::IfThenElse(hn::Lt(hn::Abs(x), Splat(0x1p-12F)), x, hn::CopySignToAbs(y, x));
}

HWY_INLINE Vector HyperbolicCosine(Vector x) {
  const Vector root = hn::Add(ExponentialMinusOne(hn::Mul(hn::Abs(x), Splat(0.5F))), Splat(1));
  const Vector half = hn::Mul(hn::Mul(root, Splat(0.5F)), root);
  return hn::Add(half, hn::Div(Splat(0.25F), half));
}

// log(1 + `usual`), or log(2 x) for an x so large that `usual` may have overflowed.
HWY_INLINE Vector AreaFunction(Vector x, Vector usual) {
  const auto huge = hn::Gt(x, Splat(0x1p30F));
  return hn::Add(LogOfOnePlus(hn::IfThenElse(huge, x, usual)),
                 hn::IfThenElseZero(huge, Splat(std::numbers::ln2_v<float>)));
}

HWY_INLINE Vector AreaSine(Vector x) {
  const Vector a = hn::Abs(x);
  const Vector square = hn::Mul(a, a);
  const Vector more = hn::Div(square, hn::Add(hn::Sqrt(hn::Add(square, Splat(1))), Splat(1)));
  return hn::CopySignToAbs(AreaFunction(a, hn::Add(a, more)), x);
}

HWY_INLINE Vector AreaCosine(Vector x) {
  const Vector t = hn::IfThenElse(hn::Lt(x, Splat(1)), Splat(NAN), hn::Sub(x, Splat(1)));
  return AreaFunction(x, hn::Add(t, hn::Sqrt(hn::MulAdd(t, t, hn::Add(t, t)))));
}

HWY_INLINE Vector AreaTangent(Vector x) {
  const Vector a = hn::Abs(x);
  const Vector twice = LogOfOnePlus(hn::Div(hn::Add(a, a), hn::Sub(Splat(1), a)));
  return hn::CopySignToAbs(hn::Mul(twice, Splat(0.5F)), x);
}

HWY_INLINE Vector Tangent(Vector x) { return hn::Div(Sinusoid<false>(x), Sinusoid<true>(x)); }

// By a minimax fit up to 1, and beyond that as pi / 2 - atan(1 / x).
HWY_INLINE Vector ArcTangent(Vector x) {
  const Vector a = hn::Abs(x);
  const auto far = hn::Gt(a, Splat(1));
  const Vector z = hn::IfThenElse(far, hn::Div(Splat(1), a), a);
  const Vector square = hn::Mul(z, z);
  const Vector series = Polynomial(square, -0.333331527F, 0.199937728F, -0.142110551F, 0.106660037F,
                                   -0.0755221217F, 0.0432118343F, -0.0163679108F, 0.00292068769F);
  const Vector y = hn::MulAdd(hn::Mul(z, square), series, z);
  return hn::CopySignToAbs(hn::IfThenElse(far, hn::Sub(Splat(kHalfPi), y), y), x);
}

// By a minimax fit up to 1/2, and beyond that from acos |x| = 2 asin sqrt((1 - |x|) / 2).
template <bool kCosine>
HWY_INLINE Vector ArcSinusoid(Vector x) {
  const Vector a = hn::Abs(x);
  const auto far = hn::Gt(a, Splat(0.5F));
  const Vector square =
      hn::IfThenElse(far, hn::NegMulAdd(a, Splat(0.5F), Splat(0.5F)), hn::Mul(a, a));
  const Vector z = hn::IfThenElse(far, hn::Sqrt(square), a);
  const Vector series =
      Polynomial(square, 0.166667539F, 0.0749524175F, 0.0454771012F, 0.0241475886F, 0.0422185893F);
  const Vector y = hn::MulAdd(hn::Mul(z, square), series, z);
  const Vector twice = hn::Add(y, y);
  if (!kCosine) return hn::CopySign(hn::IfThenElse(far, hn::Sub(Splat(kHalfPi), twice), y), x);
  return hn::IfThenElse(
      far, hn::IfThenElse(hn::Lt(x, Zeros()), hn::Sub(Splat(2 * kHalfPi), twice), twice),
      hn::Sub(Splat(kHalfPi), hn::CopySignToAbs(y, x)));
}

// The rest need a fused multiply-add.
#if HWY_NATIVE_FMA && HWY_HAVE_FLOAT64
// a^y for a of 0 or more. It is 2^(y log2 a) in float64, which is exact enough that a power that
// float32 can hold, such as 10^3, comes out exactly.
HWY_INLINE VectorOf<double> PowerOfSize(VectorOf<double> a, VectorOf<double> y) {
  const hn::ScalableTag<double> doubles;
  const hn::ScalableTag<uint64_t> words;
  const auto splat = [&](double value) HWY_ATTR { return hn::Set(doubles, value); };
  // Adding this rounds to an integer n, and leaves n + 1023 in the sum's low bits.
  const auto rounder = splat(0x1.8p52 + 1023);
  const auto power_of_two = [&](auto rounded) HWY_ATTR {
    return hn::BitCast(doubles, hn::ShiftLeft<52>(hn::BitCast(words, rounded)));
  };
  // a = m 2^n with m near 1. Zero and infinity get an n that no finite y can undo.
  const auto exponent =
      hn::ShiftRight<52>(hn::BitCast(words, hn::Mul(a, splat(std::numbers::sqrt2))));
  const auto n =
      hn::Sub(hn::BitCast(doubles, hn::Or(exponent, hn::BitCast(words, splat(0x1.8p52)))), rounder);
  const auto m = hn::Mul(a, power_of_two(hn::Sub(rounder, n)));
  const auto s = hn::Div(hn::Sub(m, splat(1)), hn::Add(m, splat(1)));
  auto series = splat(2.0 / 13);
  RIDGELINE_UNROLL
  for (int k = 11; k > 0; k -= 2) series = hn::MulAdd(series, hn::Mul(s, s), splat(2.0 / k));
  auto logarithm = hn::MulAdd(hn::Mul(s, splat(std::numbers::log2e)), series, n);
  logarithm = hn::IfThenElse(hn::Eq(a, splat(0)), splat(-HUGE_VAL), logarithm);
  logarithm = hn::IfThenElse(hn::Eq(a, splat(HUGE_VAL)), a, logarithm);

  const auto t = AtMost(AtLeast(hn::Mul(y, logarithm), splat(-200)), splat(200));
  const auto rounded = hn::Add(t, rounder);
  const auto r = hn::Mul(hn::Sub(t, hn::Sub(rounded, rounder)), splat(std::numbers::ln2));
  double coefficient = 1.0 / 362880;
  auto sum = splat(coefficient);
  RIDGELINE_UNROLL
  for (int k = 9; k > 0; --k) sum = hn::MulAdd(sum, r, splat(coefficient *= k));
  return hn::Mul(sum, power_of_two(rounded));
}

HWY_INLINE Vector Power(Vector x, Vector y) {
  const hn::ScalableTag<double> doubles;
  const hn::Half<Floats> half;
  const Vector a = hn::Abs(x);
  const auto of = [&](auto bases, auto exponents) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    return hn::DemoteTo(
        half, PowerOfSize(hn::PromoteTo(doubles, bases), hn::PromoteTo(doubles, exponents)));
  };
  Vector size = hn::Combine(Floats(), of(hn::UpperHalf(half, a), hn::UpperHalf(half, y)),
                            of(hn::LowerHalf(half, a), hn::LowerHalf(half, y)));
  size = hn::IfThenElse(hn::Or(hn::Eq(a, Splat(1)), hn::Eq(y, Zeros())), Splat(1), size);
  const auto whole = hn::Eq(hn::Floor(y), y);
  const Vector half_y = hn::Mul(y, Splat(0.5F));
  const auto odd = hn::AndNot(hn::Eq(hn::Floor(half_y), half_y), whole);
  const auto complex = hn::AndNot(whole, hn::And(hn::Lt(x, Zeros()), hn::Gt(x, Splat(-kInfinity))));
  return hn::IfThenElse(complex, Splat(NAN), hn::IfThenElse(odd, hn::CopySignToAbs(size, x), size));
}

// Exact. The rounded quotient is at most 1 too large, and the remainder that it leaves is a float.
// For large quotients, infinities and NaN the C library does the work.
HWY_INLINE Vector TruncatedRemainder(Vector x, Vector y) {
  const Vector a = hn::Abs(x);
  const Vector b = hn::Abs(y);
  const Vector quotient = hn::Floor(hn::Div(a, b));
  if (HWY_UNLIKELY(!hn::AllTrue(
          Floats(), hn::And(hn::Lt(quotient, Splat(0x1p23F)), hn::Lt(b, Splat(kInfinity)))))) {
    float lanes[2][kLanes];
    Write(x, lanes[0]);
    Write(y, lanes[1]);
    for (int64_t i = 0; i < kLanes; ++i) lanes[0][i] = std::fmod(lanes[0][i], lanes[1][i]);
    return Read(lanes[0]);
  }
  const Vector rest = hn::NegMulAdd(quotient, b, a);
  return hn::CopySign(hn::IfThenElse(hn::Lt(rest, Zeros()), hn::Add(rest, b), rest), x);
}
#endif

}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
