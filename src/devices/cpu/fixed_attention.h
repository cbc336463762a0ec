// Both products of attention in fixed point. See fixed_point.h.
//
// The keys are cut into blocks by their number alone, and each block of keys or values is quantised
// on its own. A block is used only by queries that see all of it, so what a mask hides affects no
// scale. The caller multiplies the remaining keys in f32.
#pragma once

#include <cstdint>

#include "devices/cpu/attention_operands.h"
#include "devices/cpu/fixed_point.h"

namespace ridgeline::cpu {

class FixedAttention {
 public:
  // One thread's head, with its keys and values as a Packer left them.
  struct Head {
    const Invocation& invocation;
    int thread;
    float* keys;
    float* values;
  };

  static bool Suits(const Machine& machine, const AttentionOperands& operands);

  FixedAttention(const Machine& machine, const AttentionOperands& operands, BindContext& context);

  // To be called whenever the thread has packed other keys or values.
  void Forget(const Head& head) const;

  // The whole blocks at the start of `range` that all these queries see.
  KeyRange VisibleKeys(const AttentionOperands& operands, const Invocation& invocation,
                       QueryBlock block, KeyRange range) const;

  // Quantises those that are not yet. Stops before a block that is not finite.
  KeyRange Prepare(const Head& head, KeyRange visible) const;

  // The products of the queries with the keys that Prepare returned.
  void MultiplyKeys(const Head& head, KeyRange range, Rows queries, const ScoreBlock& scores) const;

  // The products of the weights with those values. They are added to `out` if `adds`.
  void MultiplyValues(const Head& head, KeyRange range, const ScoreBlock& weights, float* out,
                      int64_t out_stride, bool adds) const;

 private:
  struct BlockState {
    enum : uint8_t { kUntouched, kReady, kUnfit } status;
    bool even_values;  // Whether its values are all of a size.
    float largest_key_scale;
  };

  // A block's keys or values.
  struct Operand {
    int64_t depth;
    int64_t columns;
    float* factors;
    float* words;
  };

  BlockState& StateOf(const Head& head, int64_t first) const {
    return states_.In(head.invocation, head.thread)[first / block_keys_];
  }
  Operand Keys(const Head& head, int64_t first) const;
  Operand Values(const Head& head, int64_t first) const;
  bool Quantize(const Operand& operand, float* packed, int64_t packed_depth, int64_t start) const;
  FixedProduct Describe(const Head& head, const Operand& operand, Rows a, int64_t rows,
                        const float** row_table) const;

  const Machine& machine_;
  int64_t keys_;
  int64_t depth_;
  int64_t width_;
  float score_scale_;
  int64_t block_keys_;
  int64_t blocks_;
  int64_t keys_size_;  // Of one block's words, as is the next.
  int64_t values_size_;
  int64_t remainder_offset_;
  Scratch<BlockState> states_;
  Scratch<float> factors_;  // For each block, the keys' and then the values'.
  Scratch<float> words_;    // The same, and then all their remainders.
  Scratch<float> rows_;
};

}  // namespace ridgeline::cpu
