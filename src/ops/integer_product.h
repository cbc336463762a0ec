#pragma once

#include <optional>
#include <utility>

#include "base/type_dispatch.h"
#include "ops/conv.h"

namespace ridgeline {

// The types of quantised tensors.
using NarrowTypes = TypeList<uint8_t, int8_t, uint16_t, int16_t>;

// A MatMul or a Conv of (x - x_zero) and (weights - weight_zero), exactly.
//
// A zero point has its operand's type and at most one axis. That of x has one element; that of the
// weights has one, or one for each column or filter. Bytes give int32, which wraps. If an operand
// has 16 bits, the result is int64.
class IntegerProduct final : public PlainOp {
 public:
  enum Input : uint8_t { kX, kWeights, kXZero, kWeightZero, kInputCount };

  // Without `conv`, a matrix product.
  explicit IntegerProduct(std::optional<Conv> conv = {}) : conv(std::move(conv)) {}

  std::string_view Name() const override { return conv ? "integer_conv" : "integer_matmul"; }
  std::string Attributes() const override { return conv ? conv->Attributes() : ""; }
  std::vector<Fact> Infer(Facts inputs) const override;
  void Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  // The result's axis of columns or filters, counted from the end.
  int64_t ChannelAxis() const { return conv ? -1 - std::ssize(conv->window.kernel) : -1; }

  std::optional<Conv> conv;
};

}  // namespace ridgeline
