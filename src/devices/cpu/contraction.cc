#include "devices/cpu/contraction.h"

#include <algorithm>
#include <utility>

#include "device/kernel_work.h"

namespace ridgeline::cpu {
namespace {

constexpr int64_t kTasksPerThread = 2;
// With fewer rows than this, a thread cannot hide the reading of all of `b`.
constexpr int64_t kRowsWorthAThread = 32;
constexpr int64_t kMaxRowsOfOwnPanels = 256;

}  // namespace

void MultiplyBlock(const Simd& simd, const float* a, int64_t a_stride, const float* b, float* c,
                   int64_t c_stride, int64_t rows, int64_t depth, int64_t columns,
                   const float* next_b) {
  const float* a_rows[kMaxBlockRows];
  for (int64_t row = 0; row < rows; ++row) a_rows[row] = a + row * a_stride;
  const int64_t offset = 0;
  PanelProduct product{.a_rows = a_rows,
                       .rows = rows,
                       .segment_offsets = &offset,
                       .segment_count = 1,
                       .segment_length = depth,
                       .c_stride = c_stride};
  for (int64_t column = 0; column < columns; column += simd.panel_columns) {
    const int64_t end = std::min(columns, column + simd.panel_columns);
    product.b = b + column * depth;
    product.next_b = end < columns ? b + end * depth : next_b;
    product.columns = end - column;
    product.c = c + column;
    simd.multiply_panel(product);
  }
}

Contraction::Contraction(const Machine& machine, BindContext& context, const PackedWeights& weights,
                         ContractionShape shape, BoundTail tail, const Layout* unpacked)
    : machine_(machine),
      narrow_(weights.narrow),
      shape_(std::move(shape)),
      tail_(std::move(tail)),
      rows_(ElementCount(shape_.row_sizes)),
      depth_(std::ssize(shape_.segment_offsets) * shape_.segment_length),
      panels_(CeilDivide(shape_.columns, machine.simd.panel_columns)) {
  shape_.MergeRows();
  CutDepth(weights);
  // Where one task has all the rows, no panel is packed twice, and each stays in one core's cache.
  if (unpacked != nullptr && rows_ <= kMaxRowsOfOwnPanels &&
      (unpacked->strides.back() == 1 || unpacked->strides.end()[-2] == 1) &&
      std::ssize(shape_.products) * panels_ >= machine.pool.threads()) {
    unpacked_ = *unpacked;
  }
  CutTasks(weights.fixed ? sizeof(int16_t) : sizeof(float));
  const int64_t block_rows = BlockRows();
  const int threads = parallel_ ? machine.pool.threads() : 1;
  KernelWork* profiled = shape_.profiled ? context.ProfiledWork() : nullptr;
  if (unpacked_) {
    panel_ = {context, depth_blocks_[0].segment_length * machine.simd.panel_columns, threads};
  } else if (weights.fixed) {
    prepared_rows_ = {
        context, FixedRows::Size(machine.simd.lanes, block_rows, depth_blocks_[0].segment_length),
        threads};
    if (profiled != nullptr) CountFixedPoint(machine, *profiled);
  } else if (weights.balance) {
    prepared_rows_ = {context, block_rows * kBalancedStride, threads};
    if (profiled != nullptr) {
      profiled->SetMultiplyAdds(profiled->product_flops / 2 * (kPairedSteps - 1) / kPairedSteps);
    }
  }
}

int64_t Contraction::TileCount(const PackedWeights& weights, int64_t rows, int64_t columns) const {
  return CeilDivide(rows, weights.fixed ? machine_.fixed->tile_rows : kTileRows) *
         CeilDivide(columns,
                    weights.fixed ? machine_.fixed->tile_columns : machine_.simd.panel_columns);
}

int64_t Contraction::BlockRows() const {
  return CeilDivide(CeilDivide(rows_, kTileRows), row_blocks_) * kTileRows;
}

void Contraction::CutDepth(const PackedWeights& weights) {
  if (weights.fixed || weights.balance || weights.coded) {
    const int64_t most = weights.fixed     ? weights.fixed->block_depth()
                         : weights.balance ? weights.balance->block_depth()
                                           : depth_;
    offsets_ = {0};
    for (int64_t start = 0; start < depth_; start += most) {
      depth_blocks_.push_back({0, 1, std::min(most, depth_ - start), start});
    }
    return;
  }
  // A narrow `b` is small, and each block would end in sums across the lanes.
  const int64_t limit = narrow_ ? depth_ : machine_.BlockDepth();
  const int64_t length = shape_.segment_length;
  const auto segments = std::ssize(shape_.segment_offsets);
  if (length <= limit) {
    offsets_ = shape_.segment_offsets;
    const int64_t blocks = CeilDivide(segments, limit / std::max<int64_t>(length, 1));
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t first = PartStart(segments, blocks, block);
      depth_blocks_.push_back(
          {first, PartStart(segments, blocks, block + 1) - first, length, first * length});
    }
    return;
  }
  const int64_t piece = RoundUp(CeilDivide(length, CeilDivide(length, limit)), 16);
  for (int64_t segment = 0; segment < segments; ++segment) {
    for (int64_t start = 0; start < length; start += piece) {
      depth_blocks_.push_back(
          {std::ssize(offsets_), 1, std::min(piece, length - start), segment * length + start});
      offsets_.push_back(shape_.segment_offsets[segment] + start);
    }
  }
}

// Threads split the rows where they can, so that activations stay on one core from layer to layer.
void Contraction::CutTasks(int64_t element_size) {
  const int64_t block_depth =
      std::max<int64_t>(depth_blocks_[0].segment_count * depth_blocks_[0].segment_length, 1);
  streams_a_ = rows_ * std::min(depth_, std::abs(shape_.row_strides.back())) * kFloat >
               machine_.l2_bytes / 2;
  // The cache holds a block of `a`, and if that streams in, the next one too.
  const int64_t most_rows =
      std::clamp<int64_t>(machine_.l2_bytes / (streams_a_ ? 3 : 2) / (block_depth * element_size),
                          16 * kTileRows, kMaxBlockRows);
  const int64_t tiles = CeilDivide(rows_, kTileRows);
  row_blocks_ = CeilDivide(tiles, most_rows / kTileRows);
  const auto products = std::ssize(shape_.products);
  // A product with few rows is limited by reading `b`.
  const int64_t threads = machine_.ThreadsFor(machine_.ProductCycles(
      static_cast<double>(products * std::max(rows_, kTileRows)) *
      static_cast<double>(depth_ * RoundUp(shape_.columns, machine_.simd.lanes))));
  parallel_ = threads > 1;
  cold_ = parallel_ || products * rows_ * shape_.columns * kFloat > machine_.l2_bytes / 4;
  const int64_t wanted = parallel_ ? CeilDivide(threads * kTasksPerThread, products) : 1;
  if (unpacked_) {
    row_blocks_ = 1;
    chunks_ = std::min(panels_, wanted);
  } else if (wanted > 1 && rows_ < kRowsWorthAThread * threads && panels_ >= threads) {
    column_groups_ = threads;
    chunks_ = std::min(panels_ / threads, CeilDivide(wanted, threads * row_blocks_));
  } else if (wanted > 1) {
    // Blocks stay tall enough to be worth reading `b` for.
    const int64_t blocks = std::max(row_blocks_, std::min(wanted, tiles / 8));
    row_blocks_ = std::min(tiles, RoundUp(blocks, threads));
    chunks_ = std::min(panels_, CeilDivide(wanted, row_blocks_));
  }
  tasks_ = products * column_groups_ * row_blocks_ * chunks_;
}

void Contraction::Run(const Invocation& invocation, const float* a, const float* packed_b,
                      const PackedWeights& weights) const {
  if (const Band* band = invocation.band) {
    return RunRows(invocation, a, packed_b, weights, band->begin, band->end);
  }
  const auto run = [&](int64_t task, int thread) {
    const auto next =
        streams_a_ && task + 1 < tasks_ ? std::optional(RectangleOf(task + 1)) : std::nullopt;
    RunTask(invocation, a, packed_b, weights, {RectangleOf(task), cold_, nullptr, next}, thread);
  };
  machine_.ForEach(tasks_, parallel_, 0, run);
}

BandOffer& Contraction::OfferBands(BindContext& context, const PackedWeights& weights,
                                   int64_t band_row) const {
  const auto count = static_cast<double>(std::ssize(shape_.products) * depth_ *
                                         RoundUp(shape_.columns, machine_.simd.lanes));
  const double row_cycles =
      machine_.ProductCycles(count * static_cast<double>(band_row)) / (weights.fixed ? 2 : 1);
  BandOffer& offer =
      machine_.OfferBands(context, column_groups_ == 1 ? rows_ / band_row : 0, row_cycles);
  offer.weight_bytes = count * (weights.fixed ? sizeof(int16_t) : sizeof(float));
  offer.prefetches = !narrow_;
  return offer;
}

void Contraction::RunRows(const Invocation& invocation, const float* a, const float* packed_b,
                          const PackedWeights& weights, int64_t begin, int64_t end,
                          PrefetchQueue* wanted) const {
  const Band& band = *invocation.band;
  PrefetchQueue upcoming;
  for (const Band::Upcoming bytes : band.upcoming) {
    upcoming.Add(reinterpret_cast<const float*>(bytes.data()), 1, 0, std::ssize(bytes) / kFloat,
                 false);
  }
  upcoming.Divide(TileCount(weights, end - begin, shape_.columns) * std::ssize(depth_blocks_) *
                  std::ssize(shape_.products));
  PrefetchQueue* queue = wanted != nullptr ? wanted : &upcoming;
  ForEachPart(begin, end, BlockRows(), [&](int64_t first, int64_t rows) {
    for (const ContractionShape::Product& product : shape_.products) {
      RunTask(invocation, a, packed_b, weights,
              {{product, first, rows, 0, shape_.columns}, band.cold_output, queue}, 0);
    }
  });
}

Contraction::Rectangle Contraction::RectangleOf(int64_t task) const {
  const int64_t row_block = task / chunks_ % row_blocks_;
  const int64_t group = task / chunks_ / row_blocks_;
  const int64_t part = group % column_groups_ * chunks_ + task % chunks_;
  const auto row_start = [&](int64_t block) {
    return std::min(rows_, PartStart(CeilDivide(rows_, kTileRows), row_blocks_, block) * kTileRows);
  };
  const auto column_start = [&](int64_t index) {
    const int64_t panel = panels_ * index / (column_groups_ * chunks_);
    return std::min(shape_.columns, panel * machine_.simd.panel_columns);
  };
  return {shape_.products[group / column_groups_], row_start(row_block),
          row_start(row_block + 1) - row_start(row_block), column_start(part),
          column_start(part + 1)};
}

// Adds the memory that a depth block of these rows reads. That of a convolution, whose windows
// overlap, is added whole with the first block.
void Contraction::QueueRows(const float* a, const Rectangle& area, const DepthBlock& block,
                            PrefetchQueue& queue) const {
  const auto start_of = [&](int64_t row) {
    return OffsetOf(area.first_row + row, shape_.row_sizes, shape_.row_strides);
  };
  const float* first = a + area.product.a_offset + start_of(0);
  if (shape_.segment_offsets.size() == 1 && shape_.row_sizes.size() == 1) {
    queue.Add(first + block.start, area.rows, shape_.row_strides[0], block.segment_length, false);
    return;
  }
  const int64_t extent =
      start_of(area.rows - 1) - start_of(0) + shape_.segment_offsets.back() + shape_.segment_length;
  if (block.start == 0 && extent <= area.rows * depth_) queue.Add(first, 1, 0, extent, false);
}

const float* Contraction::PackPanel(const float* b, int64_t matrix, const DepthBlock& block,
                                    int64_t column, float* panel) const {
  const Simd& simd = machine_.simd;
  const int64_t row_stride = unpacked_->strides.end()[-2];
  const int64_t column_stride = unpacked_->strides.back();
  const int64_t columns = std::min(simd.panel_columns, shape_.columns - column);
  const int64_t width = RoundUp(columns, simd.lanes);
  b += OffsetOf(matrix, std::span(unpacked_->shape).first(unpacked_->rank() - 2),
                unpacked_->strides) +
       block.start * row_stride + column * column_stride;
  if (column_stride == 1) {
    for (int64_t row = 0; row < block.segment_length; ++row) {
      std::copy_n(b + row * row_stride, columns, panel + row * width);
    }
  } else {
    simd.transpose(kFloat, reinterpret_cast<const std::byte*>(b), column_stride,
                   reinterpret_cast<std::byte*>(panel), width, columns, block.segment_length);
  }
  return panel;
}

// Balances or quantises the product's rows into `memory`, if the form of `b` needs that.
void Contraction::PrepareRows(FixedProduct& product, const PackedWeights& weights, int64_t matrix,
                              const DepthBlock& block, float* memory, RowTerms* terms) const {
  if (!weights.fixed && !weights.balance) return;
  const float* factors =
      weights.fixed ? weights.fixed->factors(matrix) : weights.balance->factors();
  product.source = {product.a_rows,        product.rows, shape_.segment_offsets.data(),
                    shape_.segment_length, block.start,  block.segment_length,
                    factors + block.start};
  if (weights.fixed) {
    product.a = FixedRows(machine_.simd.lanes, product.rows, memory);
    product.remainder_offset = weights.fixed->remainder_offset();
    product.recomputed = &machine_.recomputed;
    machine_.fixed->quantize_rows(product.source, product.a);
  } else {
    product.balanced_rows = memory;
    product.row_terms = terms;
    machine_.simd.balance_rows(product.source, memory, terms);
  }
}

// Runs the inner loop that suits the form of `b`, adding to the earlier depth blocks' sums.
void Contraction::MultiplyPanel(FixedProduct& product, const PackedWeights& weights,
                                const DepthBlock& block, int64_t column) const {
  const Simd& simd = machine_.simd;
  product.segment_offsets = &offsets_[block.first_offset];
  product.segment_count = block.segment_count;
  product.segment_length = block.segment_length;
  if (block.start > 0) {
    product.epilogue.addends[product.epilogue.addend_count++] = {product.c, product.c_stride};
  }
  if (narrow_) return simd.multiply_narrow(product, depth_);
  if (weights.fixed) return machine_.fixed->multiply_panel(product);
  if (weights.coded) return simd.multiply_coded_panel(product, *weights.coded);
  if (!weights.balance) return simd.multiply_panel(product);
  product.column_terms =
      &weights.balance->Terms(&block - depth_blocks_.data(), column / simd.panel_columns);
  simd.multiply_balanced_panel(product);
}

void Contraction::RunTask(const Invocation& invocation, const float* a, const float* packed_b,
                          const PackedWeights& weights, const Task& task, int thread) const {
  const Simd& simd = machine_.simd;
  const Rectangle& area = task.area;
  const int64_t padded_columns = RoundUp(shape_.columns, simd.lanes);
  const auto panel_at = [&](int64_t column, const DepthBlock& block) -> const float* {
    if (unpacked_) return panel_.In(invocation, thread);
    if (weights.fixed) return weights.fixed->Panel(column, block.start, area.product.b_index);
    if (weights.coded) return packed_b + column * weights.coded->ColumnSize();
    return packed_b + (area.product.b_index * padded_columns + column) * depth_ +
           block.start * std::min(simd.panel_columns, padded_columns - column);
  };
  const float* a_rows[kMaxBlockRows];
  shape_.FindRows(a + area.product.a_offset, area.first_row, area.rows, a_rows);
  RowTerms row_terms[kMaxBlockRows];
  FixedProduct product{
      {.a_rows = a_rows, .rows = area.rows, .c_stride = shape_.output_stride, .cold = task.cold}};
  const int64_t row = area.product.first_row + area.first_row;
  for (const DepthBlock& block : depth_blocks_) {
    const bool last = &block == &depth_blocks_.back();
    PrefetchQueue upcoming;
    const bool streams = streams_a_ && task.upcoming == nullptr;
    if (streams && (!last || task.next)) {
      QueueRows(a, last ? *task.next : area, last ? depth_blocks_[0] : (&block)[1], upcoming);
      upcoming.Divide(TileCount(weights, area.rows, area.end_column - area.first_column));
    }
    product.upcoming = streams ? &upcoming : task.upcoming;
    PrepareRows(product, weights, area.product.b_index, block,
                prepared_rows_.In(invocation, thread), row_terms);
    for (int64_t column = area.first_column; column < area.end_column;
         column += simd.panel_columns) {
      const int64_t next = column + simd.panel_columns;
      const int64_t output_column = area.product.first_column + column;
      product.b = unpacked_ ? PackPanel(packed_b, area.product.b_index, block, column,
                                        panel_.In(invocation, thread))
                            : panel_at(column, block);
      product.next_b = next < area.end_column ? panel_at(next, block)
                       : !last                ? panel_at(area.first_column, (&block)[1])
                               : panel_at(next < shape_.columns ? next : 0, depth_blocks_[0]);
      product.columns = std::min(area.end_column, next) - column;
      product.c = invocation.Output<float>() + row * product.c_stride + output_column;
      product.epilogue = last ? tail_.EpilogueAt(invocation, row, output_column) : Epilogue();
      MultiplyPanel(product, weights, block, column);
      if (!last) continue;
      tail_.Finish(invocation, product.c, product.c_stride, row, output_column, area.rows,
                   product.columns);
    }
  }
}

}  // namespace ridgeline::cpu
