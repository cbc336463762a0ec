// Matrix products, blocked for the caches and shared between threads.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "devices/cpu/contraction_shape.h"
#include "devices/cpu/machine.h"
#include "devices/cpu/packing.h"
#include "devices/cpu/tail.h"

namespace ridgeline::cpu {

// The most rows that one call of the inner loop is given.
inline constexpr int64_t kMaxBlockRows = 384;

// c = a x b on this thread, for operands that are already in the cache, with `b` packed and at
// most kMaxBlockRows rows. `next_b` is the packed matrix that the thread will need next.
void MultiplyBlock(const Simd& simd, const float* a, int64_t a_stride, const float* b, float* c,
                   int64_t c_stride, int64_t rows, int64_t depth, int64_t columns,
                   const float* next_b);

class Contraction {
 public:
  // No size may be zero but the segments' length. `weights` gives the form of a constant `b`.
  // With `unpacked`, the layout of a `b` that is not constant, tasks may pack their own panels.
  Contraction(const Machine& machine, BindContext& context, const PackedWeights& weights,
              ContractionShape shape, BoundTail tail, const Layout* unpacked = nullptr);

  // If so, Run takes `b` itself.
  bool packs_panels() const { return unpacked_.has_value(); }

  // Writes the invocation's output. `weights` may be any with the shape and form of those, and
  // `packed_b` is their data, if they have any.
  void Run(const Invocation& invocation, const float* a, const float* packed_b,
           const PackedWeights& weights) const;

  // Offers bands whose rows are each `band_row` of ours, unless threads had better split the
  // columns. Every product must have all the output's rows.
  BandOffer& OfferBands(BindContext& context, const PackedWeights& weights, int64_t band_row) const;
  // The same as Run for rows [begin, end) of the invocation's band. A part of `wanted`, or else of
  // what the band has upcoming, is prefetched with each tile.
  void RunRows(const Invocation& invocation, const float* a, const float* packed_b,
               const PackedWeights& weights, int64_t begin, int64_t end,
               PrefetchQueue* wanted = nullptr) const;

 private:
  // A part of the depth: whole segments, or a piece of one.
  struct DepthBlock {
    int64_t first_offset;  // In offsets_.
    int64_t segment_count;
    int64_t segment_length;
    int64_t start;  // The row of b.
  };

  // The rows and columns of one product that a task computes.
  struct Rectangle {
    const ContractionShape::Product& product;
    int64_t first_row;
    int64_t rows;
    int64_t first_column;
    int64_t end_column;
  };

  struct Task {
    Rectangle area;
    bool cold;
    PrefetchQueue* upcoming;        // For all the depth. If null, a streaming `a` is prefetched.
    std::optional<Rectangle> next;  // For that.
  };

  int64_t TileCount(const PackedWeights& weights, int64_t rows, int64_t columns) const;
  int64_t BlockRows() const;
  void CutDepth(const PackedWeights& weights);
  void CutTasks(int64_t element_size);
  Rectangle RectangleOf(int64_t task) const;
  void PrepareRows(FixedProduct& product, const PackedWeights& weights, int64_t matrix,
                   const DepthBlock& block, float* memory, RowTerms* terms) const;
  void MultiplyPanel(FixedProduct& product, const PackedWeights& weights, const DepthBlock& block,
                     int64_t column) const;
  const float* PackPanel(const float* b, int64_t matrix, const DepthBlock& block, int64_t column,
                         float* panel) const;
  void QueueRows(const float* a, const Rectangle& area, const DepthBlock& block,
                 PrefetchQueue& queue) const;
  void RunTask(const Invocation& invocation, const float* a, const float* packed_b,
               const PackedWeights& weights, const Task& task, int thread) const;

  const Machine& machine_;
  bool narrow_;
  ContractionShape shape_;
  BoundTail tail_;
  int64_t rows_;
  int64_t depth_;
  int64_t panels_;
  std::vector<int64_t> offsets_;
  std::vector<DepthBlock> depth_blocks_;
  // Tasks are numbered by product, column group, row block and chunk of the group.
  int64_t column_groups_ = 1;
  int64_t row_blocks_ = 1;
  int64_t chunks_ = 1;
  int64_t tasks_ = 1;
  bool parallel_ = false;
  bool cold_ = false;
  bool streams_a_ = false;        // Whether `a` is too large to be in the second cache already.
  Scratch<float> prepared_rows_;  // Balanced or quantised.
  std::optional<Layout> unpacked_;
  Scratch<float> panel_;
};

}  // namespace ridgeline::cpu
