#pragma once

#include <optional>

#include "graph/op.h"
#include "ops/addressing.h"
#include "ops/expression.h"

namespace ridgeline {

// A copy of x with updates written, in order, to the places that the indices name.
// Inputs: x, indices, updates.
class Scatter final : public PlainOp {
 public:
  Scatter(Addressing addressing, std::optional<Function> reduction)
      : addressing(addressing), reduction(reduction) {}

  std::string_view Name() const override { return "scatter"; }
  std::string Attributes() const override;
  std::vector<Fact> Infer(Facts inputs) const override;
  void Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  Addressing addressing;
  // If given, an element becomes reduction(element, update): a sum, product, maximum or minimum
  // of numbers, or kAnd or kOr of booleans.
  std::optional<Function> reduction;
};

}  // namespace ridgeline
