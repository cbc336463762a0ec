// The product of complex numbers and of quaternions, over any kind of scalar or vector.
#pragma once

#include <array>
#include <cstddef>

namespace ridgeline {

// With the units numbered 1, i, j, k: unit(a) * unit(b) = ±unit(a ^ b). Whether it is minus.
constexpr bool UnitProductIsNegative(size_t a, size_t b) {
  return a != 0 && b != 0 && (a == b || b != a % 3 + 1);
}

template <class T, size_t kDimension>
constexpr std::array<T, kDimension> HypercomplexProduct(const std::array<T, kDimension>& a,
                                                        const std::array<T, kDimension>& b) {
  std::array<T, kDimension> product = a;
  for (size_t part = 0; part < kDimension; ++part) {
    product[part] = a[0] * b[part];
    for (size_t i = 1; i < kDimension; ++i) {
      const T term = a[i] * b[i ^ part];
      product[part] =
          UnitProductIsNegative(i, i ^ part) ? product[part] - term : product[part] + term;
    }
  }
  return product;
}

}  // namespace ridgeline
