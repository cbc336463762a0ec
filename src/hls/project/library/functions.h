// Functions of single elements. The integer ones give exactly what Ridgeline's devices do.
#pragma once

#include <stdint.h>

#include <cmath>
#include <limits>
#include <type_traits>

namespace fpga {

// Both keep a NaN.
template <class T>
T Min(T a, T b) {
  return a != a || a < b ? a : b;
}
template <class T>
T Max(T a, T b) {
  return a != a || a > b ? a : b;
}

template <class T>
T Divide(T a, T b) {
  return std::is_integral<T>::value && b == 0 ? 0 : a / b;
}

// From a float to an integer it saturates, and NaN gives 0.
template <class To, class From>
To Cast(From x) {
  using Limits = std::numeric_limits<To>;
  if (std::is_floating_point<From>::value && Limits::is_integer && Limits::digits > 1) {
    if (x != x) return 0;
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(x);
}

inline float Sigmoid(float x) { return 1 / (1 + std::exp(-x)); }
inline float Gelu(float x) { return x / 2 * std::erfc(x * -0.70710678F); }
inline float GeluTanh(float x) { return x * Sigmoid(1.5957691F * (x + 0.044715F * x * x * x)); }

// Brings wide integers back to 8 or 16 bits. `bias` holds the half step that rounds.
inline int64_t Rescale(int64_t x, int64_t multiplier, int64_t other, int64_t other_multiplier,
                       int64_t bias, int shift, int64_t low, int64_t high) {
  return Min(Max((x * multiplier + other * other_multiplier + bias) >> shift, low), high);
}

// The same for a model with float scales, as ONNX has them. Ties go to even.
inline int64_t RescaleInFloat(float x, float multiplier, float other, float other_multiplier,
                              float bias, float low, float high) {
  const float scaled = x * multiplier + (other * other_multiplier + bias);
  return static_cast<int32_t>(std::rint(Min(Max(scaled, low), high)));
}

// An activation: interpolates in a table that is centred on 0.
template <int kFractionBits, bool kAddsRelu, class Entry, int kEntries>
int16_t Lookup(const Entry (&table)[kEntries], int16_t x) {
  constexpr int32_t kReach = kEntries / 2 << kFractionBits;
  const int32_t position = Min<int32_t>(Max<int32_t>(x, -kReach), kReach - 1) + kReach;
  const int32_t before = table[position >> kFractionBits];
  const int32_t after = table[(position >> kFractionBits) + 1];
  const int32_t rise = (after - before) * (position & ((1 << kFractionBits) - 1));
  const int32_t y = before + ((rise + (1 << (kFractionBits - 1))) >> kFractionBits);
  return static_cast<int16_t>(Min<int32_t>(y + (kAddsRelu && x > 0 ? x : 0), INT16_MAX));
}

}  // namespace fpga
