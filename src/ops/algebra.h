// Complex numbers and quaternions: tensors whose last axis has 2 or 4 parts, the real one first.
#pragma once

#include "graph/graph.h"

namespace ridgeline {

// A function of each number. The axes before the last broadcast.
class Algebra final : public FusedOp {
 public:
  enum class Kind : uint8_t {
    kMultiply,  // Of 8-bit integers it gives int32, and of 16-bit ones int64.
    kDivide,    // a times the inverse of b, in that order.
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

// `x`, checked when it runs if only then its last axis is known.
Value* CheckedParts(Builder& builder, Value* x, int64_t dimension);

// The type in which sums of products of the two are exact, if both are narrow integers. Else `a`.
DataType WidenedType(DataType a, DataType b);

// Where K is known to be this many times M, AlgebraMatMul takes a way that reads b just once.
inline constexpr int64_t kFewRowsRatio = 4;

// Of a[..., M, K, parts] and b[..., K, N, parts], as one real product.
Value* AlgebraMatMul(Builder& builder, Value* a, Value* b, int64_t dimension);

}  // namespace ridgeline
