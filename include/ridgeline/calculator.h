/// @file
/// Functions of complex numbers and quaternions. docs/complex.md is the guide.
#pragma once

#include <complex>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ridgeline/tensor.h"

namespace ridgeline {

/// @cond
template <>
inline constexpr DataType kDataTypeOf<std::complex<float>> = DataType::kC64;
template <>
inline constexpr DataType kDataTypeOf<std::complex<double>> = DataType::kC128;
/// @endcond

enum class Numbers : uint8_t {
  kComplex,     ///< A complex type, or a last axis of 2.
  kQuaternion,  ///< A last axis of 4: w, x, y, z.
};

/// Operands have one type, and broadcast. Axes count those of the numbers, without the parts.
/// A result is new memory, on the host unless an operand is on the device. Many threads may call
/// it at once. Every function throws an InvalidError for operands that do not suit it.
class Calculator {
 public:
  /// `device` is a chain, as for an Inferencer. 0 threads means DefaultThreads().
  explicit Calculator(Numbers numbers, const std::string& device = "cpu", int threads = 0);

  Tensor Add(const Tensor& a, const Tensor& b) const;
  Tensor Subtract(const Tensor& a, const Tensor& b) const;
  Tensor Multiply(const Tensor& a, const Tensor& b) const;
  /// `a` times the inverse of `b`, in that order.
  Tensor Divide(const Tensor& a, const Tensor& b) const;
  Tensor MatMul(const Tensor& a, const Tensor& b) const;
  Tensor Conjugate(const Tensor& x) const;
  Tensor Magnitude(const Tensor& x) const;
  Tensor Exp(const Tensor& x) const;
  /// Over all axes unless some are given.
  Tensor Sum(const Tensor& x, const std::optional<std::vector<int64_t>>& axes = {},
             bool keep_axes = false) const;
  /// For complex numbers. The inverse divides by the length. A `length` cuts or pads the signal.
  Tensor Fft(const Tensor& x, int64_t axis = -1, bool inverse = false,
             std::optional<int64_t> length = {}) const;

 private:
  class Impl;

  std::shared_ptr<Impl> impl_;
};

}  // namespace ridgeline
