// Between a complex type and pairs of floats. Only views see the former; kernels see the pairs.
#pragma once

#include "graph/graph.h"

namespace ridgeline {

// Complex numbers as floats with a last axis of 2, or the other way round.
class ComplexView final : public ViewOp {
 public:
  std::string_view Name() const override { return "complex_view"; }
  std::string Attributes() const override { return {}; }
  std::vector<Fact> Infer(Facts inputs) const override;
  std::optional<View> MakeView(const Layout& source, Facts inputs,
                               const Shape& shape) const override;
};

// `x` itself unless it is complex.
Value* PartsOf(Builder& builder, Value* x);

}  // namespace ridgeline
