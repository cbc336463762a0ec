#pragma once

#include <complex>
#include <cstdint>
#include <vector>

namespace ridgeline {

// out[k] = sum over j of x[j] exp(-2 pi i j k / n), in O(n log n) for any n from 1.
struct Fft {
  using Complex = std::complex<double>;

  explicit Fft(int64_t length);

  // `work` has room for twice `size()`, and starts with x. Returns where in it the result is.
  Complex* Transform(Complex* work) const;

  // Of the transforms that it is made of: n, unless n has a large prime factor.
  int64_t size() const { return std::ssize(roots); }

  std::vector<int64_t> radices;  // Of Stockham's passes. They multiply to size().
  std::vector<Complex> roots;    // exp(-2 pi i j / size()).
  // For a large prime factor, which Bluestein's method turns into a convolution. With T for the
  // passes, the result is chirp * conj(T(conj(T(x * chirp) * filter))).
  std::vector<Complex> chirp;
  std::vector<Complex> filter;
};

}  // namespace ridgeline
