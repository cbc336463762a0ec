// The product of complex numbers and of quaternions. FPGA projects get a copy, so it is C++14.
#pragma once

namespace ridgeline {

// With the units numbered 1, i, j, k: unit(a) * unit(b) = +-unit(a ^ b). Whether it is minus.
constexpr bool UnitProductIsNegative(int a, int b) {
  return a != 0 && b != 0 && (a == b || b != a % 3 + 1);
}

template <int kDimension, class T>
void HypercomplexProduct(const T* a, const T* b, T* product) {
  for (int part = 0; part < kDimension; ++part) {
    product[part] = a[0] * b[part];
    for (int i = 1; i < kDimension; ++i) {
      const T term = a[i] * b[i ^ part];
      product[part] =
          UnitProductIsNegative(i, i ^ part) ? product[part] - term : product[part] + term;
    }
  }
}

}  // namespace ridgeline
