// Bringing wide integers back to 8 or 16 bits. docs/fixed-point.md specifies it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "ops/integer_product.h"

namespace ridgeline {

// One row of a Rescale's parameters.
template <class Number>
struct RescaleTerms {
  Number multiplier;
  Number other_multiplier;
  Number bias;
  Number shift;  // Unused with floats.
};

// out = clamp(scaled + zero_point, low, high), where by the type of the parameters
//
//   int64:    scaled = (x * multiplier + other * other_multiplier + bias) >> shift, in 64 bits
//   float32:  scaled = round(x * multiplier + (other * other_multiplier + bias)), ties to even
//
// Inputs: x, of any integer type; the constant parameters [channels, 4], with one row or one for
// each index of `axis`; and perhaps `other`, of 8 or 16 bits and the shape of x.
class Rescale final : public PlainOp {
 public:
  enum Input : uint8_t { kX, kParameters, kOther };

  static constexpr int64_t kMaxShift = 62;

  // With the whole range of the type.
  Rescale(DataType type, int64_t axis);

  std::string_view Name() const override { return "rescale"; }
  std::string Attributes() const override;
  std::vector<Fact> Infer(Facts inputs) const override;
  void Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  int64_t Apply(const RescaleTerms<int64_t>& terms, int64_t x, int64_t other) const {
    const uint64_t sum = static_cast<uint64_t>(x) * terms.multiplier +
                         static_cast<uint64_t>(other) * terms.other_multiplier + terms.bias;
    return std::clamp(static_cast<int64_t>(sum) >> terms.shift, low - zero_point,
                      high - zero_point) +
           zero_point;
  }

  int64_t Apply(const RescaleTerms<float>& terms, int64_t x, int64_t other) const {
    // Each product is rounded by itself, on every processor.
    const volatile float first = static_cast<float>(x) * terms.multiplier;
    const volatile float second = static_cast<float>(other) * terms.other_multiplier;
    return std::lrint(std::clamp(first + (second + terms.bias),
                                 static_cast<float>(low - zero_point),
                                 static_cast<float>(high - zero_point))) +
           zero_point;
  }

  DataType type;
  int64_t axis;  // From the end.
  int64_t low;
  int64_t high;
  int64_t zero_point = 0;
};

// The least and the greatest value of a type of 8 or 16 bits.
std::pair<int64_t, int64_t> RangeOf(DataType type);

// A Rescale of an IntegerProduct along its channels, whose sums a device need never store. The
// inputs are the product's, and then the rescale's after the first.
class RescaledProduct final : public FusedOp {
 public:
  enum Input : uint8_t { kParameters = IntegerProduct::kInputCount, kOther };

  RescaledProduct(IntegerProduct product, Rescale rescale)
      : product(std::move(product)), rescale(std::move(rescale)) {}

  std::string_view Name() const override { return product.Name(); }
  std::string Attributes() const override;
  std::vector<Fact> Infer(Facts inputs) const override;
  std::vector<Value*> Decompose(Builder& builder, std::span<Value* const> inputs) const override;

  IntegerProduct product;
  Rescale rescale;
};

}  // namespace ridgeline
