#pragma once

#include "graph/graph.h"

namespace ridgeline {

// A MatMul of float32 x[..., rows, depth] with weights of a few bits. Each block of a column's
// depth has a scale and a zero point: weight = (code - zero_point) * scale.
//
// Inputs: x; uint8 codes[columns, blocks, block_size * bits / 8], lowest bits first; and float32
// scales and zero points, each [columns, blocks].
class BlockMatMul final : public FusedOp {
 public:
  enum Input : uint8_t { kX, kCodes, kScales, kZeroPoints, kInputCount };

  BlockMatMul(int64_t bits, int64_t block_size, int64_t depth)
      : bits(bits), block_size(block_size), depth(depth) {}

  std::string_view Name() const override { return "block_matmul"; }
  std::string Attributes() const override;
  std::vector<Fact> Infer(Facts inputs) const override;
  std::vector<Value*> Decompose(Builder& builder, std::span<Value* const> inputs) const override;

  int64_t bits;
  int64_t block_size;
  int64_t depth;
};

// The first `count` codes of `bits` bits along the last axis of `bytes`, as uint8.
Value* Unpacked(Builder& builder, Value* bytes, int64_t bits, int64_t count);

}  // namespace ridgeline
