// What the two ways of computing attention share: where each head's matrices lie, and the step from
// the products of queries and keys to the weights of the values.
#pragma once

#include <optional>
#include <vector>

#include "devices/cpu/block_program.h"
#include "devices/cpu/machine.h"
#include "devices/cpu/simd/attention.h"
#include "ops/attention.h"

namespace ridgeline::cpu {

// The score of an attention node, ready to run.
struct Score {
  // product * scale + an operand. It takes no pass of its own over the products.
  struct Affine {
    float scale = 1;
    std::optional<size_t> bias;  // An input of the node.
  };

  Score(const Attention& op, const Simd& simd);

  BlockProgram program;
  std::optional<Affine> affine;
  Attention::Guard guard;
};

// One input, as a matrix for each head of the output.
struct Matrices {
  Strides batch_strides;
  Layout matrix;
  int64_t repeats = 1;  // Along the last batch axis.
};

// Some neighbouring queries of one head.
struct QueryBlock {
  int64_t head;
  int64_t first;
  int64_t rows;
};

class AttentionOperands {
 public:
  enum Input : uint8_t { kQ, kK, kV };

  AttentionOperands(const Simd& simd, const Score& score, int64_t head_repeats, size_t input_count,
                    BindContext& context);

  const Layout& matrix(Input input) const { return matrices_[input].matrix; }
  int64_t heads() const { return heads_; }  // Of the whole batch.
  int64_t queries() const { return matrix(kQ).shape[0]; }
  int64_t depth() const { return matrix(kK).shape[0]; }
  int64_t keys() const { return matrix(kV).shape[0]; }
  int64_t width() const { return matrix(kV).shape[1]; }
  const std::optional<Score::Affine>& affine() const { return affine_; }
  bool HasDenseKeysAndValues() const {
    return matrix(kK).strides[0] == 1 && matrix(kV).strides[1] == 1;
  }
  // How many neighbouring heads have the same keys and values.
  int64_t sharing_heads() const;
  // An odd number of cache lines keeps the rows out of each other's cache sets.
  int64_t score_stride() const { return RoundUp(keys(), 16) | 16; }
  int64_t out_stride() const { return matrices_.back().matrix.strides[0]; }

  // A float32 input of one head, from `row` on.
  Rows In(const Invocation& invocation, size_t input, int64_t head, int64_t row = 0) const;
  // The keys from `first` on, one to a row. Needs HasDenseKeysAndValues.
  Rows Keys(const Invocation& invocation, int64_t head, int64_t first) const {
    const int64_t stride = matrix(kK).strides[1];
    return {In(invocation, kK, head).data + first * stride, stride};
  }
  float* Out(const Invocation& invocation, int64_t head, int64_t row) const;

  // Leaves out keys at either end that the bias masks for all these queries.
  KeyRange UnmaskedKeys(const Invocation& invocation, QueryBlock block) const;

  // Whether an affine score's bias hides none of these keys from these queries, even by a finite
  // amount.
  bool SeesAll(const Invocation& invocation, QueryBlock block, KeyRange range) const;

  // Turns the products with the keys of `range`, which start at `scores`, into weights, and gives
  // each row's sum. Returns false if the other keys matter after all, since a row is wholly masked.
  bool Weigh(const Invocation& invocation, QueryBlock block, KeyRange range, float* scores,
             float* sums, std::span<const Upcoming> upcoming = {}) const;

 private:
  int64_t Offset(size_t index, int64_t head, int64_t row) const;
  void RunProgram(const Invocation& invocation, QueryBlock block, float* scores) const;

  const Simd& simd_;
  const Score& score_;
  std::optional<Score::Affine> affine_;
  std::vector<Matrices> matrices_;  // All inputs, and last the output.
  Shape batch_;
  int64_t heads_;
};

// The most rows of a QueryBlock.
inline constexpr int64_t kMaxQueryRows = 48;

}  // namespace ridgeline::cpu
