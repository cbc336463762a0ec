// Between float32 and the integers that stand for (integer - zero_point) * scale. The inputs of
// both ops are x, the scale and the zero point, which broadcast.
#pragma once

#include "graph/graph.h"

namespace ridgeline {

// round(x / scale) + zero_point, with ties to even, saturated to the zero point's type. NaN gives
// 0.
class Quantize final : public FusedOp {
 public:
  enum Input : uint8_t { kX, kScale, kZeroPoint };

  std::string_view Name() const override { return "quantize"; }
  std::string Attributes() const override { return {}; }
  std::vector<Fact> Infer(Facts inputs) const override;
  std::vector<Value*> Decompose(Builder& builder, std::span<Value* const> inputs) const override;
};

class Dequantize final : public FusedOp {
 public:
  std::string_view Name() const override { return "dequantize"; }
  std::string Attributes() const override { return {}; }
  std::vector<Fact> Infer(Facts inputs) const override;
  std::vector<Value*> Decompose(Builder& builder, std::span<Value* const> inputs) const override;
};

}  // namespace ridgeline
