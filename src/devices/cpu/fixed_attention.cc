#include "devices/cpu/fixed_attention.h"

#include <algorithm>
#include <cmath>

#include "devices/cpu/contraction.h"

namespace ridgeline::cpu {
namespace {

// Short blocks leave fewer keys to f32 under a causal mask.
int64_t BlockKeys(const Machine& machine, const AttentionOperands& operands) {
  const int64_t most = operands.affine()->bias ? 256 : 768;
  return RoundUp(CeilDivide(operands.keys(), CeilDivide(operands.keys(), most)),
                 machine.simd.panel_columns);
}

// The error of a score is that of its weight in proportion, so the limit is on its absolute size.
constexpr float kRoundingNoise = 19000;
constexpr float kLargestScoreError = 0x1p-9F;

}  // namespace

bool FixedAttention::Suits(const Machine& machine, const AttentionOperands& operands) {
  constexpr double kCyclesPerVector = 20;  // To quantise the keys and values.
  const int64_t lanes = machine.simd.lanes;
  const int64_t depth = operands.depth();
  const int64_t width = operands.width();
  if (machine.fixed == nullptr || !operands.affine() || std::min(operands.keys(), width) < lanes ||
      depth == 0 || depth > kMaxFixedDepth) {
    return false;
  }
  const int64_t keys = std::min(operands.keys(), BlockKeys(machine, operands));
  const auto elements = static_cast<double>(keys * (depth + width));
  const double saved = machine.ProductCycles(elements) - FixedRowCycles(machine, depth, keys) -
                       FixedRowCycles(machine, keys, width);
  return static_cast<double>(operands.queries()) * saved >
         elements / static_cast<double>(lanes) * kCyclesPerVector;
}

FixedAttention::FixedAttention(const Machine& machine, const AttentionOperands& operands,
                               BindContext& context)
    : machine_(machine),
      keys_(operands.keys()),
      depth_(operands.depth()),
      width_(operands.width()),
      score_scale_(operands.affine()->scale),
      block_keys_(BlockKeys(machine, operands)),
      blocks_(CeilDivide(keys_, block_keys_)),
      keys_size_(block_keys_ * FixedColumnSize(depth_)),
      values_size_(RoundUp(width_, machine.simd.lanes) * FixedColumnSize(block_keys_)),
      remainder_offset_(blocks_ * (keys_size_ + values_size_)),
      states_(context, blocks_, machine.pool.threads()),
      factors_(context, blocks_ * (depth_ + block_keys_ + 2), machine.pool.threads()),
      words_(context, 2 * remainder_offset_, machine.pool.threads()),
      rows_(context,
            FixedRows::Size(machine.simd.lanes, kMaxQueryRows, std::max(depth_, block_keys_)),
            machine.pool.threads()) {}

void FixedAttention::Forget(const Head& head) const {
  std::fill_n(states_.In(head.invocation, head.thread), blocks_, BlockState{});
}

KeyRange FixedAttention::VisibleKeys(const AttentionOperands& operands,
                                     const Invocation& invocation, QueryBlock block,
                                     KeyRange range) const {
  int64_t end = range.begin;
  while (end % block_keys_ == 0 && end < range.end) {
    const int64_t next = std::min(keys_, end + block_keys_);
    if (next > range.end || !operands.SeesAll(invocation, block, {end, next})) break;
    end = next;
  }
  return {range.begin, end};
}

FixedAttention::Operand FixedAttention::Keys(const Head& head, int64_t first) const {
  const int64_t block = first / block_keys_;
  return {depth_, std::min(block_keys_, keys_ - first),
          factors_.In(head.invocation, head.thread) + block * (depth_ + block_keys_ + 2),
          words_.In(head.invocation, head.thread) + block * (keys_size_ + values_size_)};
}

FixedAttention::Operand FixedAttention::Values(const Head& head, int64_t first) const {
  const Operand keys = Keys(head, first);
  return {keys.columns, width_, keys.factors + depth_ + 1, keys.words + keys_size_};
}

// From step `start` of the packed matrix whose first panel is at `packed`.
bool FixedAttention::Quantize(const Operand& operand, float* packed, int64_t packed_depth,
                              int64_t start) const {
  const Simd& simd = machine_.simd;
  const auto columns_at = [&](int64_t column) {
    return std::min(simd.panel_columns, operand.columns - column);
  };
  const auto panel_at = [&](int64_t column) {
    return packed + column * packed_depth + start * RoundUp(columns_at(column), simd.lanes);
  };
  const std::span factors(operand.factors, operand.depth);
  std::fill_n(operand.factors, operand.depth + 1, 0.0F);
  simd.measure_panel(panel_at(0), operand.depth, columns_at(0), operand.factors);
  SizesToFactors(factors);
  for (int64_t column = 0; column < operand.columns && std::ranges::min(factors) < 1;
       column += simd.panel_columns) {
    simd.raise_small_factors(panel_at(column), operand.depth, columns_at(column), operand.factors);
  }
  for (int64_t column = 0; column < operand.columns; column += simd.panel_columns) {
    const int64_t columns = columns_at(column);
    const int64_t width = RoundUp(columns, simd.lanes);
    float* panel = panel_at(column);
    if (columns < width) {
      const bool alone = width == simd.lanes;
      FillSpareLanes(
          simd, panel, operand.depth, columns,
          alone ? packed + column * packed_depth - (packed_depth - start) * simd.panel_columns
                : nullptr);
    }
    float* words = operand.words + column * FixedColumnSize(operand.depth);
    if (!machine_.fixed->quantize_panel(panel, operand.depth, width, operand.factors, words,
                                        words + remainder_offset_)) {
      return false;
    }
  }
  return true;
}

KeyRange FixedAttention::Prepare(const Head& head, KeyRange visible) const {
  for (int64_t first = visible.begin; first < visible.end; first += block_keys_) {
    BlockState& state = StateOf(head, first);
    if (state.status == BlockState::kUntouched) {
      const Operand keys = Keys(head, first);
      const Operand values = Values(head, first);
      const bool fit = Quantize(keys, head.keys + first * depth_, depth_, 0) &&
                       Quantize(values, head.values, keys_, first);
      const auto is_usual = [](float factor) { return factor >= 0.25F && factor <= 2; };
      state = !fit
                  ? BlockState{BlockState::kUnfit}
                  : BlockState{BlockState::kReady,
                               std::all_of(values.factors, values.factors + values.depth, is_usual),
                               LargestScale(machine_.simd, keys.words, depth_, keys.columns)};
    }
    if (state.status == BlockState::kUnfit) return {visible.begin, first};
  }
  return visible;
}

FixedProduct FixedAttention::Describe(const Head& head, const Operand& operand, Rows a,
                                      int64_t rows, const float** row_table) const {
  static constexpr int64_t kOffset = 0;
  for (int64_t row = 0; row < rows; ++row) row_table[row] = a.Row(row);
  return {{.rows = rows, .b = operand.words, .columns = operand.columns, .next_b = operand.words},
          FixedRows(machine_.simd.lanes, rows, rows_.In(head.invocation, head.thread)),
          {row_table, rows, &kOffset, operand.depth, 0, operand.depth, operand.factors},
          remainder_offset_,
          &machine_.recomputed};
}

void FixedAttention::MultiplyKeys(const Head& head, KeyRange range, Rows queries,
                                  const ScoreBlock& scores) const {
  const float* row_table[kMaxQueryRows];
  for (int64_t first = range.begin; first < range.end; first += block_keys_) {
    FixedProduct product = Describe(head, Keys(head, first), queries, scores.rows, row_table);
    product.c = scores.data + first - range.begin;
    product.c_stride = scores.stride;
    machine_.fixed->quantize_rows(product.source, product.a);
    const float unit = StateOf(head, first).largest_key_scale * score_scale_ * kRoundingNoise;
    if (std::all_of(product.a.scales, product.a.scales + scores.rows,
                    [&](float scale) { return std::abs(scale) * unit <= kLargestScoreError; })) {
      machine_.fixed->multiply_panel(product);
      continue;
    }
    const float* keys = head.keys + first * depth_;
    MultiplyBlock(machine_.simd, queries.data, queries.stride, keys, product.c, scores.stride,
                  scores.rows, depth_, product.columns, keys);
    machine_.recomputed += scores.rows * depth_ * product.columns;
  }
}

void FixedAttention::MultiplyValues(const Head& head, KeyRange range, const ScoreBlock& weights,
                                    float* out, int64_t out_stride, bool adds) const {
  const float* row_table[kMaxQueryRows];
  for (int64_t first = range.begin; first < range.end; first += block_keys_, adds = true) {
    FixedProduct product =
        Describe(head, Values(head, first), {weights.data + first - range.begin, weights.stride},
                 weights.rows, row_table);
    product.c = out;
    product.c_stride = out_stride;
    if (adds) product.epilogue.addends[product.epilogue.addend_count++] = {out, out_stride};
    // A few large weights are usual, and rightly rule the result unless the values differ in size.
    const auto quantize = StateOf(head, first).even_values ? machine_.fixed->quantize_peaked_rows
                                                           : machine_.fixed->quantize_rows;
    quantize(product.source, product.a);
    machine_.fixed->multiply_panel(product);
  }
}

}  // namespace ridgeline::cpu
