// Complex numbers and quaternions: tensors whose last axis has 2 or 4 parts, the real one first.
#pragma once

#include "graph/graph.h"

namespace ridgeline {

// A function of each number. The axes before the last broadcast.
class Algebra final : public FusedOp {
 public:
  enum class Kind : uint8_t {
    kMultiply,
    kDivide,  // a times the inverse of b, in that order.
    kConjugate,
    kMagnitude,  // Without the last axis.
    kExp,
  };

  Algebra(Kind kind, int64_t dimension) : kind(kind), dimension(dimension) {}

  std::string_view Name() const override { return "algebra"; }
  std::string Attributes() const override;
  std::vector<Fact> Infer(Facts inputs) const override;
  std::vector<Value*> Decompose(Builder& builder, std::span<Value* const> inputs) const override;

  Kind kind;
  int64_t dimension;
};

// Throws unless `x` may hold such numbers.
void RequireParts(const Fact& x, int64_t dimension);

// Of a[..., M, K, parts] and b[..., K, N, parts], as one real product.
Value* AlgebraMatMul(Builder& builder, Value* a, Value* b, int64_t dimension);

}  // namespace ridgeline
