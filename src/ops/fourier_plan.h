#pragma once

#include "ops/fft.h"
#include "ops/fourier.h"

namespace ridgeline {

// A Fourier op for given shapes. An inverse transform is a forward one between two conjugations.
struct FourierPlan {
  // Where the signals of a row-major tensor lie.
  struct Signals {
    Signals(const Shape& shape, int64_t axis);

    int64_t Start(int64_t signal) const {
      return signal * parts / step * length * step + signal * parts % step;
    }

    int64_t length;
    int64_t parts;  // 1 for real, 2 for complex.
    int64_t step;
  };

  // `length` is null if the node has no such input.
  FourierPlan(const Fourier& op, const Layout& x, const Layout& out, const Tensor& axis,
              const Tensor* length);

  // For signals `begin` to `end`. `work` is as for the Fft.
  void Run(const std::byte* x, std::byte* out, int64_t begin, int64_t end,
           Fft::Complex* work) const;

  DataType type;
  Signals from;
  Signals to;
  int64_t count;  // Of signals.
  int64_t length;
  bool mirrors;   // Whether the second half of the input is implied.
  int64_t given;  // The elements of a signal that are read.
  double sign;    // Of the imaginary parts, on the way in and out.
  double scale;
  Fft fft;
};

}  // namespace ridgeline
