#include "ops/fft.h"

#include <algorithm>
#include <bit>
#include <numbers>
#include <numeric>

namespace ridgeline {
namespace {

using Complex = Fft::Complex;

// Without the operator's slow recovery of infinities.
Complex Times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

Complex Root(int64_t power, int64_t order) {
  return std::polar(
      1.0, -2 * std::numbers::pi * static_cast<double>(power) / static_cast<double>(order));
}

// The transform of kRadix points. roots[j] is the j-th power of their root of unity.
template <int kRadix>
[[gnu::always_inline]] inline void Butterfly(const Complex (&x)[kRadix], Complex (&y)[kRadix],
                                             const Complex (&roots)[kRadix]) {
  if constexpr (kRadix == 2) {
    y[0] = x[0] + x[1];
    y[1] = x[0] - x[1];
  } else if constexpr (kRadix == 4) {
    const Complex odd = x[1] - x[3];
    const Complex turned(odd.imag(), -odd.real());
    y[0] = (x[0] + x[2]) + (x[1] + x[3]);
    y[1] = (x[0] - x[2]) + turned;
    y[2] = (x[0] + x[2]) - (x[1] + x[3]);
    y[3] = (x[0] - x[2]) - turned;
  } else {
    // Outputs k and -k share the sums and differences of inputs j and -j.
    y[0] = std::accumulate(x + 1, x + kRadix, x[0]);
#pragma GCC unroll 3
    for (int k = 1; k <= kRadix / 2; ++k) {
      Complex even = x[0];
      Complex odd = 0;
#pragma GCC unroll 3
      for (int j = 1; j <= kRadix / 2; ++j) {
        const Complex root = roots[j * k % kRadix];
        even += (x[j] + x[kRadix - j]) * root.real();
        odd += (x[j] - x[kRadix - j]) * root.imag();
      }
      y[k] = even + Complex(-odd.imag(), odd.real());
      y[kRadix - k] = even - Complex(-odd.imag(), odd.real());
    }
  }
}

// One pass of Stockham's algorithm: `count` interleaved transforms become kRadix times as many.
template <int kRadix>
void Pass(const Complex* from, Complex* to, const Complex* roots, int64_t size, int64_t count) {
  const int64_t part = size / kRadix;
  Complex own_roots[kRadix];
  for (int j = 0; j < kRadix; ++j) own_roots[j] = roots[j * part];
  for (int64_t start = 0; start < part; start += count) {
    Complex turns[kRadix];
#pragma GCC unroll 8
    for (int k = 1; k < kRadix; ++k) turns[k] = roots[k * start];
    for (int64_t i = 0; i < count; ++i) {
      Complex x[kRadix];
      Complex y[kRadix];
#pragma GCC unroll 8
      for (int j = 0; j < kRadix; ++j) x[j] = from[start + j * part + i];
      Butterfly(x, y, own_roots);
      to[start * kRadix + i] = y[0];
#pragma GCC unroll 8
      for (int k = 1; k < kRadix; ++k) {
        to[start * kRadix + k * count + i] = Times(y[k], turns[k]);
      }
    }
  }
}

struct Radix {
  int64_t size;
  void (*pass)(const Complex* from, Complex* to, const Complex* roots, int64_t size, int64_t count);
};

constexpr Radix kRadices[] = {{4, Pass<4>}, {2, Pass<2>}, {3, Pass<3>}, {5, Pass<5>}, {7, Pass<7>}};

bool HasOnlySmallFactors(int64_t length) {
  for (const Radix& radix : kRadices) {
    while (length % radix.size == 0) length /= radix.size;
  }
  return length == 1;
}

// Goes to and fro between the two, and returns the one with the result.
Complex* RunPasses(const Fft& fft, Complex* from, Complex* to) {
  int64_t count = 1;
  for (const int64_t radix : fft.radices) {
    std::ranges::find(kRadices, radix, &Radix::size)
        ->pass(from, to, fft.roots.data(), fft.size(), count);
    std::swap(from, to);
    count *= radix;
  }
  return from;
}

}  // namespace

// With c[j] = exp(-pi i j^2 / n), the transform is c * ((x * c) convolved with conj(c)).
Fft::Fft(int64_t length) {
  const int64_t size =
      HasOnlySmallFactors(length) ? length : std::bit_ceil<uint64_t>(2 * length - 1);
  for (int64_t rest = size; const Radix& radix : kRadices) {
    for (; rest % radix.size == 0; rest /= radix.size) radices.push_back(radix.size);
  }
  for (int64_t j = 0; j < size; ++j) roots.push_back(Root(j, size));
  if (size == length) return;
  std::vector<Complex> work(2 * size);
  for (int64_t j = 0, square = 0; j < length; square = (square + 2 * j + 1) % (2 * length), ++j) {
    chirp.push_back(Root(square, 2 * length));
    work[j] = work[(size - j) % size] = std::conj(chirp[j]) / static_cast<double>(size);
  }
  const Complex* spectrum = RunPasses(*this, work.data(), &work[size]);
  filter.assign(spectrum, spectrum + size);
}

Complex* Fft::Transform(Complex* work) const {
  Complex* spare = work + size();
  if (chirp.empty()) return RunPasses(*this, work, spare);
  std::fill(std::transform(chirp.begin(), chirp.end(), work, work, Times), spare, 0);
  Complex* x = RunPasses(*this, work, spare);
  // An inverse transform is a forward one between two conjugations.
  for (int64_t j = 0; j < size(); ++j) x[j] = std::conj(Times(x[j], filter[j]));
  x = RunPasses(*this, x, x == work ? spare : work);
  for (size_t j = 0; j < chirp.size(); ++j) x[j] = Times(std::conj(x[j]), chirp[j]);
  return x;
}

}  // namespace ridgeline
