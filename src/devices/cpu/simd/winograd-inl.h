// What Winograd's transforms and its compact products share.
#if defined(RIDGELINE_WINOGRAD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGELINE_WINOGRAD_INL_H_
#undef RIDGELINE_WINOGRAD_INL_H_
#else
#define RIDGELINE_WINOGRAD_INL_H_
#endif

#include <utility>

#include "devices/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {

template <int kSize>
struct Coefficients {
  static constexpr int kPairs = kSize / 2;

  // The product of (y - p^2) over the pairs other than `skipped`, lowest power first.
  static constexpr void Expand(const double* points, int skipped, float* coefficients) {
    double product[kPairs + 2] = {1};
    for (int pair = 0; pair < kPairs; ++pair) {
      for (int i = kPairs; pair != skipped && i >= 0; --i) {
        product[i] = (i > 0 ? product[i - 1] : 0) - points[pair] * points[pair] * product[i];
      }
    }
    for (int i = 0; i <= kPairs; ++i) coefficients[i] = static_cast<float>(product[i]);
  }

  constexpr Coefficients() {
    // Points whose powers stay near 1 keep the rounding error small.
    constexpr double kPoints[3][3] = {{1}, {0.7071067811865476, 1.4142135623730951}, {0.5, 1, 2}};
    const double* points = kPoints[kPairs - 1];
    Expand(points, -1, all);
    for (int pair = 0; pair < kPairs; ++pair) {
      const double p = points[pair];
      Expand(points, pair, others[pair]);
      double denominator = 2 * p * p;
      for (int other = 0; other < kPairs; ++other) {
        if (other != pair) denominator *= p * p - points[other] * points[other];
      }
      double power = 1;
      for (int i = 0; i <= kSize; ++i, power *= p) {
        powers[pair][i] = static_cast<float>(power);
        weights[pair][i] = static_cast<float>(power / denominator);
      }
    }
  }

  float all[kPairs + 1] = {};
  float others[kPairs][kPairs + 1] = {};
  float powers[kPairs][kSize + 1] = {};
  float weights[kPairs][kSize + 1] = {};  // The powers, over Lagrange's denominator.
};

template <int kSize>
constexpr Coefficients<kSize> kCoefficients;

// Gives `pointer`, and moves it on. Left alone, the compiler works out all the addresses of a tile
// beforehand, and spills them.
template <class T>
HWY_INLINE T* Step(T*& pointer, int64_t stride) {
  asm("" : "+r"(pointer));
  return std::exchange(pointer, pointer + stride);
}

}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
