// The functions of the elementwise language that need more than a C++ operator. Each is defined
// for every argument: integers wrap, and nothing traps.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

namespace ridgeline::scalar {

// `x` in a type whose arithmetic cannot overflow.
template <class T>
auto Wrapping(T x) {
  if constexpr (std::integral<T>) {
    return static_cast<std::conditional_t<sizeof(T) <= 4, uint32_t, uint64_t>>(x);
  } else {
    return x;
  }
}

template <class T>
bool IsNegative(T x) {
  return x < T{0};
}

template <class T>
T Negate(T x) {
  return static_cast<T>(-Wrapping(x));
}

template <class T>
T Abs(T x) {
  if constexpr (std::floating_point<T>) return std::abs(x);
  return IsNegative(x) ? Negate(x) : x;
}

template <class T>
T Sign(T x) {
  if (IsNegative(x)) return static_cast<T>(-1);
  return x > 0 ? T{1} : x;
}

template <class T>
T Sigmoid(T x) {
  const T small = std::exp(-std::abs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

// 1 + erf(z) is written as erfc(-z), which does not cancel for negative z.
template <class T>
T Gelu(T x) {
  return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<T>);
}

// (1 + tanh(z)) / 2 is sigmoid(2z).
template <class T>
T GeluTanh(T x) {
  constexpr T kScale = 2 * std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
  return x * Sigmoid(kScale * (x + static_cast<T>(0.044715) * x * x * x));
}

template <class T>
bool IsMinusOne(T x) {
  return std::is_signed_v<T> && x == static_cast<T>(-1);
}

template <class T>
T Divide(T a, T b) {
  if constexpr (std::integral<T>) {
    if (b == 0) return 0;
    if (IsMinusOne(b)) return Negate(a);
  }
  return static_cast<T>(a / b);
}

template <class T>
T TruncateMod(T a, T b) {
  if constexpr (std::integral<T>) {
    return b == 0 || IsMinusOne(b) ? T{0} : static_cast<T>(a % b);
  } else {
    return std::fmod(a, b);
  }
}

template <class T>
T FloorMod(T a, T b) {
  const T rest = TruncateMod(a, b);
  if (rest == 0) return IsNegative(b) ? Negate(T{0}) : T{0};
  return IsNegative(rest) != IsNegative(b) ? static_cast<T>(rest + b) : rest;
}

// For integers, a negative exponent gives 1 / base^-exponent, rounded towards zero.
template <class T>
T Pow(T base, T exponent) {
  if constexpr (std::integral<T>) {
    if (IsNegative(exponent) && base != 1 && !IsMinusOne(base)) return 0;
    auto result = Wrapping(T{1});
    auto square = Wrapping(base);
    for (auto bits = Wrapping(exponent); bits != 0; bits >>= 1, square *= square) {
      if ((bits & 1) != 0) result *= square;
    }
    return static_cast<T>(result);
  } else {
    return std::pow(base, exponent);
  }
}

template <class T>
bool IsNan(T x) {
  if constexpr (std::floating_point<T>) return std::isnan(x);
  return false;
}

template <class T>
T Min(T a, T b) {
  return IsNan(a) ? a : (a < b ? a : b);
}

template <class T>
T Max(T a, T b) {
  return IsNan(a) ? a : (a > b ? a : b);
}

// A count that is negative, or at least the type's width, shifts every bit out.
template <class T>
bool ShiftsAllOut(T count) {
  return Wrapping(count) >= 8 * sizeof(T);
}

template <class T>
T ShiftLeft(T x, T count) {
  return ShiftsAllOut(count) ? T{0} : static_cast<T>(Wrapping(x) << count);
}

template <class T>
T ShiftRight(T x, T count) {
  if (ShiftsAllOut(count)) return static_cast<T>(IsNegative(x) ? -1 : 0);
  return static_cast<T>(x >> count);
}

}  // namespace ridgeline::scalar
