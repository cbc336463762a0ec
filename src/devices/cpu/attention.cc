// Attention, one block of queries at a time: the scores of a block stay in the cache from the first
// product, through the masks and the softmax, to the second.
#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "device/kernel_work.h"
#include "devices/cpu/attention_operands.h"
#include "devices/cpu/contraction.h"
#include "devices/cpu/fixed_attention.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/packing.h"

namespace ridgeline::cpu {
namespace {

using enum AttentionOperands::Input;

// For a profile: the share of all scores that blocks of `block_rows` queries have, if each has the
// keys that `keys_of` gives it.
double ShareOfScores(const AttentionOperands& operands, int64_t block_rows,
                     FunctionRef<KeyRange(QueryBlock)> keys_of) {
  double computed = 0;
  for (int64_t head = 0; head < operands.heads(); ++head) {
    for (int64_t first = 0; first < operands.queries(); first += block_rows) {
      const QueryBlock block{head, first, std::min(block_rows, operands.queries() - first)};
      computed += static_cast<double>(block.rows * keys_of(block).size());
    }
  }
  const auto all = static_cast<double>(operands.heads() * operands.queries() * operands.keys());
  return all > 0 ? computed / all : 1;
}

double UnmaskedShare(const AttentionOperands& operands, const Invocation& invocation,
                     int64_t block_rows) {
  return ShareOfScores(operands, block_rows,
                       [&](QueryBlock block) { return operands.UnmaskedKeys(invocation, block); });
}

// For prompts and encoders: each head's keys and values are packed for the contraction.
class PackedAttention {
 public:
  PackedAttention(const Machine& machine, AttentionOperands operands, BindContext& context)
      : machine_(machine),
        operands_(std::move(operands)),
        key_packer_(machine, operands_.matrix(kK), 1),
        value_packer_(machine, operands_.matrix(kV), 1) {
    const int threads = machine.pool.threads();
    const int64_t stride = operands_.score_stride();
    const int64_t fitting = machine.l2_bytes / 8 / (stride * int64_t{sizeof(float)});
    const int64_t shared = CeilDivide(operands_.queries(), CeilDivide(threads, operands_.heads()));
    if (FixedAttention::Suits(machine, operands_)) fixed_.emplace(machine, operands_, context);
    // In fixed point a block's rows share guards, so they must not depend on the batch.
    block_rows_ = fixed_
                      ? kMaxQueryRows / machine.fixed->tile_rows * machine.fixed->tile_rows
                      : RoundUp(std::min(shared, std::clamp(fitting, 4 * kTileRows, kMaxQueryRows)),
                                kTileRows);
    scores_ = {context, block_rows_ * stride, threads};
    packed_keys_ = {context, key_packer_.size(), threads};
    packed_values_ = {context, value_packer_.size(), threads};
    if (KernelWork* profiled = context.ProfiledWork()) Count(*profiled);
  }

  void operator()(const Invocation& invocation) const {
    const int64_t blocks = CeilDivide(operands_.queries(), block_rows_);
    const double cycles =
        machine_.ProductCycles(static_cast<double>(block_rows_ * operands_.keys()) *
                               static_cast<double>(operands_.depth() + operands_.width() + 32));
    const auto run = [&](int64_t begin, int64_t end, int thread) {
      const float* packed[2] = {};  // The sources of what this thread has packed.
      for (int64_t task = begin; task < end; ++task) {
        const int64_t head = task / blocks;
        const float* k = operands_.In(invocation, kK, head).data;
        const float* v = operands_.In(invocation, kV, head).data;
        const FixedAttention::Head own = HeadOf(invocation, thread);
        if (fixed_ && (packed[0] != k || packed[1] != v)) fixed_->Forget(own);
        if (std::exchange(packed[0], k) != k) key_packer_.Pack(k, own.keys);
        if (std::exchange(packed[1], v) != v) value_packer_.Pack(v, own.values);
        const int64_t first = task % blocks * block_rows_;
        const QueryBlock block{head, first, std::min(block_rows_, operands_.queries() - first)};
        if (!RunBlock(invocation, block, operands_.UnmaskedKeys(invocation, block), thread)) {
          RunBlock(invocation, block, {0, operands_.keys()}, thread);
        }
      }
    };
    machine_.ForRanges(operands_.heads() * blocks, cycles, run);
  }

 private:
  void Count(KernelWork& profiled) const {
    if (fixed_) CountRecomputing(machine_, profiled);
    profiled.amend = [*this, recomputing = profiled.amend, products = profiled.product_flops](
                         const Invocation& at, Work& work) {
      work.executed_flops *= UnmaskedShare(operands_, at, block_rows_);
      if (!fixed_) return;
      const double fixed =
          products * ShareOfScores(operands_, block_rows_, [&](QueryBlock block) {
            return fixed_->VisibleKeys(operands_, at, block, operands_.UnmaskedKeys(at, block));
          });
      work.fixed_point_flops = fixed * machine_.fixed->executed_share;
      work.executed_flops -= fixed - work.fixed_point_flops;
      recomputing(at, work);
    };
  }

  FixedAttention::Head HeadOf(const Invocation& invocation, int thread) const {
    return {invocation, thread, packed_keys_.In(invocation, thread),
            packed_values_.In(invocation, thread)};
  }

  // The block's own results, the next block's queries, and a share of the next keys and values.
  std::array<Upcoming, 4> UpcomingRows(const Invocation& invocation, QueryBlock block) const {
    const AttentionOperands& all = operands_;
    const bool ends_head = block.first + block.rows == all.queries();
    const int64_t next_head = std::min(block.head + 1, all.heads() - 1);
    const int64_t next_row = ends_head ? 0 : block.first + block.rows;
    std::array<Upcoming, 4> upcoming = {
        Upcoming{{all.Out(invocation, block.head, block.first), all.out_stride()},
                 block.rows,
                 all.width()},
        Upcoming{all.In(invocation, kQ, ends_head ? next_head : block.head, next_row),
                 all.queries() - next_row, all.depth()}};
    if (block.first < all.keys() && all.HasDenseKeysAndValues()) {
      const int64_t count = all.keys() - block.first;
      upcoming[2] = {all.Keys(invocation, next_head, block.first), count, all.depth()};
      upcoming[3] = {all.In(invocation, kV, next_head, block.first), count, all.width()};
    }
    return upcoming;
  }

  // Returns false if it needs all the keys.
  bool RunBlock(const Invocation& invocation, QueryBlock block, KeyRange range, int thread) const {
    const Simd& simd = machine_.simd;
    const int64_t panel = simd.panel_columns;
    const int64_t stride = operands_.score_stride();
    const int64_t depth = operands_.depth();
    const int64_t width = operands_.width();
    float* scores = scores_.In(invocation, thread);
    const FixedAttention::Head own = HeadOf(invocation, thread);
    const Rows queries = operands_.In(invocation, kQ, block.head, block.first);
    const KeyRange fixed =
        fixed_ ? fixed_->Prepare(own, fixed_->VisibleKeys(operands_, invocation, block, range))
               : KeyRange{};
    range.begin -= range.begin % panel;
    // The keys after those in fixed point.
    const int64_t first = range.begin + fixed.size();
    const ScoreBlock all{scores, stride, block.rows, range.size()};
    if (fixed_) fixed_->MultiplyKeys(own, fixed, queries, all);
    const int64_t panels_end = std::min(operands_.keys(), RoundUp(range.end, panel));
    MultiplyBlock(simd, queries.data, queries.stride, own.keys + first * depth,
                  scores + fixed.size(), stride, block.rows, depth, panels_end - first, own.values);
    float sums[kMaxQueryRows];
    if (!operands_.Weigh(invocation, block, range, scores, sums, UpcomingRows(invocation, block)))
      return false;
    float* out = operands_.Out(invocation, block.head, block.first);
    const bool has_float = first < range.end || fixed.size() == 0;
    for (int64_t column = 0; has_float && column < width; column += panel) {
      const int64_t columns = std::min(panel, width - column);
      const int64_t start = column * operands_.keys() + first * RoundUp(columns, simd.lanes);
      MultiplyBlock(simd, scores + fixed.size(), stride, own.values + start, out + column,
                    operands_.out_stride(), block.rows, range.end - first, columns, own.keys);
    }
    if (fixed_) fixed_->MultiplyValues(own, fixed, all, out, operands_.out_stride(), has_float);
    simd.attention->divide_rows(out, operands_.out_stride(), block.rows, width, sums);
    return true;
  }

  const Machine& machine_;
  AttentionOperands operands_;
  Packer key_packer_;
  Packer value_packer_;
  std::optional<FixedAttention> fixed_;
  int64_t block_rows_;
  Scratch<float> scores_;
  Scratch<float> packed_keys_;
  Scratch<float> packed_values_;
};

// For decoding: with so few queries, packing would cost more than the products. The keys and values
// are read where they lie, once for all the heads that share them.
class InPlaceAttention {
 public:
  static constexpr int64_t kMaxRows = 16;

  static bool Suits(const AttentionOperands& operands) {
    const int64_t queries = operands.queries();
    // The lanes run along the depth, so a shallow head leaves most of them idle.
    const int64_t most_rows = std::min(kMaxRows, operands.depth());
    return (queries == 1 || queries * operands.sharing_heads() <= most_rows) &&
           operands.HasDenseKeysAndValues();
  }

  InPlaceAttention(const Machine& machine, AttentionOperands operands, BindContext& context)
      : machine_(machine),
        operands_(std::move(operands)),
        scores_(context, kMaxRows * operands_.score_stride(), machine.pool.threads()) {
    if (KernelWork* profiled = context.ProfiledWork()) {
      // Nearly all the bytes are keys and values, and masked ones are not read.
      profiled->amend = [all = operands_](const Invocation& at, Work& work) {
        const double share = UnmaskedShare(all, at, all.queries());
        work.executed_flops *= share;
        work.activation_bytes *= share;
      };
    }
  }

  // One part for each thread, since every cut may make two threads read the same keys.
  void operator()(const Invocation& invocation) const {
    const int64_t heads = operands_.heads();
    const int64_t sharing = operands_.sharing_heads();
    const double cycles = static_cast<double>(heads * operands_.keys()) *
                          static_cast<double>(operands_.depth() + operands_.width()) / 8;
    const int64_t parts = std::min(heads, machine_.ThreadsFor(cycles));
    const auto run = [&](int64_t part, int thread) {
      const int64_t end = PartStart(heads, parts, part + 1);
      for (int64_t head = PartStart(heads, parts, part); head < end;) {
        const int64_t count =
            std::min({end - head, sharing - head % sharing, kMaxRows / operands_.queries()});
        if (!RunHeads(invocation, head, count, UnmaskedKeys(invocation, head, count), thread)) {
          RunHeads(invocation, head, count, {0, operands_.keys()}, thread);
        }
        head += count;
      }
    };
    parts == 1 ? run(0, 0) : machine_.pool.ParallelFor(parts, run);
  }

 private:
  KeyRange UnmaskedKeys(const Invocation& invocation, int64_t first, int64_t count) const {
    KeyRange all{operands_.keys(), 0};
    for (int64_t head = first; head < first + count; ++head) {
      const KeyRange range = operands_.UnmaskedKeys(invocation, {head, 0, operands_.queries()});
      all = {std::min(all.begin, range.begin), std::max(all.end, range.end)};
    }
    return all;
  }

  // Returns false if it needs all the keys.
  bool RunHeads(const Invocation& invocation, int64_t first, int64_t count, KeyRange range,
                int thread) const {
    const AttentionKernels& kernels = *machine_.simd.attention;
    const int64_t queries = operands_.queries();
    const ScoreBlock scores{scores_.In(invocation, thread), operands_.score_stride(),
                            count * queries, range.size()};
    const float* query_rows[kMaxRows];
    float* out_rows[kMaxRows];
    for (int64_t head = 0; head < count; ++head) {
      const Rows in = operands_.In(invocation, kQ, first + head);
      float* out = operands_.Out(invocation, first + head, 0);
      for (int64_t row = 0; row < queries; ++row) {
        query_rows[head * queries + row] = in.Row(row);
        out_rows[head * queries + row] = out + row * operands_.out_stride();
      }
    }
    kernels.dot_keys(query_rows, operands_.Keys(invocation, first, range.begin), operands_.depth(),
                     scores);
    float sums[kMaxRows];
    for (int64_t row = 0; row < scores.rows; row += queries) {
      const QueryBlock block{first + row / queries, 0, queries};
      if (!operands_.Weigh(invocation, block, range, scores.Row(row), sums + row)) return false;
    }
    kernels.mix_values(scores, sums, operands_.In(invocation, kV, first, range.begin),
                       operands_.width(), out_rows);
    return true;
  }

  const Machine& machine_;
  AttentionOperands operands_;
  Scratch<float> scores_;
};

class AttentionKernel final : public Kernel {
 public:
  AttentionKernel(const Machine& machine, const Attention& op, size_t input_count)
      : machine_(machine),
        score_(op, machine.simd),
        head_repeats_(op.head_repeats),
        input_count_(input_count) {}

  std::string Name() const override { return "attention"; }
  bool SharesBindings() const override { return true; }

  BoundKernel Bind(BindContext& context) const override {
    AttentionOperands operands(machine_.simd, score_, head_repeats_, input_count_, context);
    if (InPlaceAttention::Suits(operands)) {
      return InPlaceAttention(machine_, std::move(operands), context);
    }
    return PackedAttention(machine_, std::move(operands), context);
  }

 private:
  const Machine& machine_;
  Score score_;
  int64_t head_repeats_;
  size_t input_count_;
};

}  // namespace

std::unique_ptr<Kernel> CompileAttention(const Machine& machine, const Node& node) {
  return std::make_unique<AttentionKernel>(machine, *node.op->As<Attention>(), node.inputs.size());
}

}  // namespace ridgeline::cpu
