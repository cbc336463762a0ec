#pragma once

#include <cmath>
#include <concepts>
#include <limits>

namespace ridgeline {

// A static_cast that saturates where that would be undefined, and takes NaN to 0.
template <class To, class From>
To SaturatingCast(From x) {
  if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(x)) return 0;
    if (x <= static_cast<From>(Limits::min())) return Limits::min();
    if (x >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(x);
}

}  // namespace ridgeline
