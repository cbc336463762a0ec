// Tables, softmax and normalisation on int16. docs/fixed-point.md specifies their arithmetic.
#pragma once

#include <cstdint>

#include "graph/op.h"

namespace ridgeline {

// Interpolates in input 1, an int16 table of 2^n + 1 entries that is centred on 0. Beyond its ends
// it is flat, so a function that goes on rising has max(x, 0) taken out.
class Lookup final : public PlainOp {
 public:
  explicit Lookup(int64_t fraction_bits = 1, bool adds_relu = false)
      : fraction_bits(fraction_bits), adds_relu(adds_relu) {}

  std::string_view Name() const override { return "lookup"; }
  std::string Attributes() const override;
  std::vector<Fact> Infer(Facts inputs) const override;
  void Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  int16_t At(std::span<const int16_t> table, int16_t x) const;

  int64_t fraction_bits;  // Those of an input that lie between two entries.
  bool adds_relu;
};

// Softmax of the last axis, as int16 in units of 2^-15. Input 1, if any, is an int16 mask that is
// added first. The two broadcast on the other axes.
class IntegerSoftmax final : public PlainOp {
 public:
  static constexpr int32_t kMask = -32768;        // In the mask, this replaces the score...
  static constexpr int32_t kMasked = -(1 << 17);  // ...with this.
  static constexpr int32_t kMaxDistance = 65535;
  static constexpr int kFractionBits = 12;  // Of an exponent.
  // 2^-f is near c0 - f (c1 - f (c2 - f c3)), in units of 2^-18.
  static constexpr int32_t kCoefficients[] = {1 << 18, 181291, 60592, 10373};

  std::string_view Name() const override { return "integer_softmax"; }
  std::string Attributes() const override;
  std::vector<Fact> Infer(Facts inputs) const override;
  void Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  // A result is (weight * this + 2^32) >> 33.
  int32_t Reciprocal(int32_t peak, int64_t sum) const {
    return zeroes_masked && peak == kMasked ? 0 : static_cast<int32_t>((int64_t{1} << 48) / sum);
  }

  // A score's distance from the peak becomes the exponent (distance * multiplier) >> shift.
  int64_t multiplier = 1;
  int64_t shift = 0;
  bool zeroes_masked = false;  // Whether a wholly masked row gives zeros, or equal shares.
};

// As Norm, from int16 to int32 in units of 2^-14.
class IntegerNorm final : public PlainOp {
 public:
  static constexpr int64_t kMaxCount = 1 << 22;
  static constexpr int kFractionBits = 14;
  static constexpr int32_t kMeanUnit = 16;  // A mean is in this many parts of the input's unit.

  // A result is ((kMeanUnit * x - mean) * reciprocal) >> 22.
  struct Terms {
    int32_t mean;
    int32_t reciprocal;
  };

  std::string_view Name() const override { return "integer_norm"; }
  std::string Attributes() const override;
  std::vector<Fact> Infer(Facts inputs) const override;
  void Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  Terms TermsOf(int64_t count, int64_t sum, int64_t squares) const;

  int64_t axis_count = 1;
  int64_t epsilon = 0;  // In squares of the mean's unit.
  bool centered = true;
};

}  // namespace ridgeline
