#include "devices/cpu/attention_operands.h"

#include <algorithm>
#include <cmath>

namespace ridgeline::cpu {
namespace {

using enum AttentionOperands::Input;

// A bias this low masks a key: next to a score above kLowestPeak, its weight is exactly zero.
constexpr float kMaskingBias = -1e38F;
constexpr float kLowestPeak = -1e30F;

// The node input that an instruction reads, unless that is the product or it reads none.
std::optional<size_t> OperandOf(const Instruction& instruction) {
  if (instruction.function != Function::kInput || instruction.arguments[0] == 0) return {};
  return instruction.arguments[0] - 1 + Attention::kFirstOperand;
}

std::optional<Score::Affine> AsAffine(const Expression& score) {
  const std::vector<Instruction>& all = score.instructions();
  Score::Affine affine;
  const Instruction* at = &score.result();
  while (at->function == Function::kMultiply ||
         (at->function == Function::kAdd && at == &score.result())) {
    const Instruction* x = &all[at->arguments[0]];
    const Instruction* other = &all[at->arguments[1]];
    if (x->function == Function::kConstant || OperandOf(*x)) std::swap(x, other);
    if (at->function == Function::kAdd) {
      affine.bias = OperandOf(*other);
      if (!affine.bias) return std::nullopt;
    } else {
      if (other->function != Function::kConstant) return std::nullopt;
      affine.scale *= static_cast<float>(other->constant);
    }
    at = x;
  }
  const bool moderate = affine.scale > 0x1p-20F && affine.scale < 0x1p20F;
  if (at->function != Function::kInput || OperandOf(*at) || !moderate) return std::nullopt;
  return affine;
}

// `layout`, broadcast to [batch..., rows, columns].
Matrices AsMatrices(const Layout& layout, Shape batch, int64_t rows, int64_t columns,
                    int64_t repeats = 1) {
  batch.insert(batch.end(), {rows, columns});
  const Strides strides = BroadcastStrides(layout, batch);
  return {{strides.begin(), strides.end() - 2},
          {layout.type, {rows, columns}, {strides.end() - 2, strides.end()}},
          repeats};
}

// The input, copied unless its last axis is dense or, where `may_repeat`, one repeated element.
Layout RequireDenseRows(BindContext& context, size_t index, bool may_repeat) {
  Layout layout = context.Input(index);
  if (layout.rank() == 0 || layout.shape.back() == 1 || layout.strides.back() == 1 ||
      (may_repeat && layout.strides.back() == 0)) {
    return layout;
  }
  return context.RequireOrder(index, RowMajorOrder(layout.rank()));
}

// All inputs, and last the output. That takes the memory order of q, so that merging its heads
// again is a view.
std::vector<Matrices> Arrange(BindContext& context, int64_t head_repeats, size_t input_count) {
  const Shape shape = context.Output(0).shape;
  const Shape batch(shape.begin(), shape.end() - 2);
  const int64_t queries = shape.end()[-2];
  const Layout q = RequireDenseRows(context, kQ, false);
  const Layout v = context.Input(kV);
  const int64_t depth = q.shape.back();
  const int64_t keys = v.shape.end()[-2];
  std::vector<Matrices> all = {AsMatrices(q, batch, queries, depth),
                               AsMatrices(context.Input(kK), batch, depth, keys, head_repeats),
                               AsMatrices(v, batch, keys, shape.back(), head_repeats)};
  for (size_t input = Attention::kFirstOperand; input < input_count; ++input) {
    all.push_back(AsMatrices(RequireDenseRows(context, input, true), batch, queries, keys));
  }
  const Axes order = MemoryOrder(q);
  if (q.rank() == shape.size() && order.back() + 1 == std::ssize(order)) {
    context.SetOutputOrder(0, order);
  }
  all.push_back(AsMatrices(context.Output(0), batch, queries, shape.back()));
  return all;
}

}  // namespace

Score::Score(const Attention& op, const Simd& simd)
    : program(op.score, simd), affine(AsAffine(op.score)), guard(op.guard) {}

AttentionOperands::AttentionOperands(const Simd& simd, const Score& score, int64_t head_repeats,
                                     size_t input_count, BindContext& context)
    : simd_(simd),
      score_(score),
      affine_(score.affine),
      matrices_(Arrange(context, head_repeats, input_count)),
      batch_(context.Output(0).shape) {
  batch_.resize(batch_.size() - 2);
  heads_ = ElementCount(batch_);
  if (affine_ && affine_->bias && matrices_[*affine_->bias].matrix.strides[1] != 1) affine_.reset();
}

int64_t AttentionOperands::sharing_heads() const {
  if (batch_.empty()) return 1;
  const auto sharing = [&](const Matrices& input) {
    return input.batch_strides.back() == 0 ? batch_.back() : input.repeats;
  };
  return std::min(sharing(matrices_[kK]), sharing(matrices_[kV]));
}

int64_t AttentionOperands::Offset(size_t index, int64_t head, int64_t row) const {
  const Matrices& matrices = matrices_[index];
  const int64_t within = row * matrices.matrix.strides[0];
  if (batch_.empty()) return within;
  const int64_t last = head % batch_.back();
  return OffsetOf(head - last, batch_, matrices.batch_strides) +
         last / matrices.repeats * matrices.batch_strides.back() + within;
}

Rows AttentionOperands::In(const Invocation& invocation, size_t input, int64_t head,
                           int64_t row) const {
  return {invocation.Input<float>(input) + Offset(input, head, row),
          matrices_[input].matrix.strides[0]};
}

float* AttentionOperands::Out(const Invocation& invocation, int64_t head, int64_t row) const {
  return invocation.Output<float>() + Offset(matrices_.size() - 1, head, row);
}

KeyRange AttentionOperands::UnmaskedKeys(const Invocation& invocation, QueryBlock block) const {
  if (!affine_ || !affine_->bias) return {0, keys()};
  const Rows bias = In(invocation, *affine_->bias, block.head, block.first);
  const KeyRange range =
      simd_.attention->find_unmasked(bias, bias.stride == 0 ? 1 : block.rows, keys(), kMaskingBias);
  return range.size() > 0 ? range : KeyRange{0, keys()};
}

bool AttentionOperands::SeesAll(const Invocation& invocation, QueryBlock block,
                                KeyRange range) const {
  constexpr float kLowestVisibleBias = -1000;  // Older models mask with -10,000.
  if (!affine_->bias) return true;
  const Rows bias = In(invocation, *affine_->bias, block.head, block.first);
  for (int64_t row = 0; row < (bias.stride == 0 ? 1 : block.rows); ++row) {
    const float lowest =
        simd_.reduce_row(Reduce::Kind::kMin, bias.Row(row) + range.begin, range.size());
    if (!(lowest > kLowestVisibleBias)) return false;
  }
  return true;
}

void AttentionOperands::RunProgram(const Invocation& invocation, QueryBlock block,
                                   float* scores) const {
  BlockOperand operands[BlockProgram::kMaxInputs];
  operands[0] = {reinterpret_cast<const std::byte*>(scores), score_stride(), 1};
  for (size_t input = Attention::kFirstOperand; input + 1 < matrices_.size(); ++input) {
    const Layout& layout = matrices_[input].matrix;
    const auto element_size = static_cast<int64_t>(SizeOf(layout.type));
    operands[input - Attention::kFirstOperand + 1] = {
        invocation.inputs[input] + Offset(input, block.head, block.first) * element_size,
        layout.strides[0], layout.strides[1]};
  }
  score_.program.Run(operands, scores, score_stride(), block.rows, keys());
}

bool AttentionOperands::Weigh(const Invocation& invocation, QueryBlock block, KeyRange range,
                              float* scores, float* sums,
                              std::span<const Upcoming> upcoming) const {
  if (keys() == 0) {
    std::fill_n(sums, block.rows, 1.0F);
    return true;
  }
  Rows bias{};
  if (!affine_) {
    RunProgram(invocation, block, scores);
  } else if (affine_->bias) {
    bias = In(invocation, *affine_->bias, block.head, block.first);
    bias.data += range.begin;
  }
  const ScoreBlock weights{scores, score_stride(), block.rows, range.size()};
  float peaks[kMaxQueryRows];
  simd_.attention->exponentiate(weights, affine_ ? affine_->scale : 1, bias, upcoming, peaks, sums);
  for (int64_t row = 0; row < block.rows; ++row) {
    if (range.size() < keys() && peaks[row] < kLowestPeak) return false;
    if ((score_.guard != Attention::Guard::kNone && sums[row] == 0) ||
        (score_.guard == Attention::Guard::kNan && std::isnan(sums[row]))) {
      std::fill_n(weights.Row(row), weights.keys, 0.0F);
      sums[row] = 1;
    }
  }
  return true;
}

}  // namespace ridgeline::cpu
