#include "devices/cpu/winograd_weights.h"

#include <algorithm>

#include "devices/cpu/contraction.h"
#include "devices/cpu/fixed_point.h"
#include "devices/cpu/packing.h"

namespace ridgeline::cpu {
namespace {

// Transforming back amplifies the noise of fixed point by 4 dB for tiles of 2 x 2, but by 13 or 14
// for the others. Each halving of the depth under one scale wins 3 dB back.
constexpr int64_t kAmplifiedDepth = 128;

// Views weights [filters, channels, kernel...] as [depth..., taps..., filters].
Tensor ByDepthAndTap(Tensor weights, const TileScheme& scheme) {
  const auto axis = static_cast<int64_t>(scheme.axis) + 2;
  Shape shape = weights.shape();
  if (shape[axis] < scheme.taps * scheme.phases) {
    shape[axis] = scheme.taps * scheme.phases;
    const Tensor padded(DataType::kF32, shape);
    std::fill_n(padded.data<float>(), padded.size(), 0.0F);
    CopyElements(weights, padded.View(weights.shape(), padded.strides(), 0));
    weights = padded;
  }
  const Strides& strides = weights.strides();
  if (scheme.square()) {
    return weights.View({shape[1], 3, 3, shape[0]}, Permute(strides, Axes{1, 2, 3, 0}), 0);
  }
  const Axes order = scheme.planes > 1 ? Axes{0, 2, 1, 3, 4} : Axes{0, 1, 2, 3, 4};
  return weights.View(
      Permute(Shape{scheme.phases, scheme.columns, shape[1], scheme.taps, shape[0]}, order),
      Permute(Strides{strides[axis], strides.back(), strides[1], strides[axis] * scheme.phases,
                      strides[0]},
              order),
      0);
}

// Packs the filters of `source`, which is viewed by depth and tap, from `column` on: at most
// `most`, as [depth][tap][width]. Returns the width, which is whole vectors.
int64_t PackTaps(const Machine& machine, const Tensor& source, int64_t column, int64_t most,
                 float* taps) {
  Layout layout = source.layout();
  layout.shape.back() = std::min(most, layout.shape.back() - column);
  Packer(machine, layout, layout.rank() - 1)
      .Pack(source.raw_data() + column * layout.strides.back() * kFloat, taps);
  return RoundUp(layout.shape.back(), machine.simd.lanes);
}

int64_t TapsSize(const Tensor& source, int64_t width) {
  return source.size() / source.shape().back() * width;
}

// Calls body(first filter, width, packed taps) for each `columns` filters, on all threads.
void ForEachPanel(const Machine& machine, const Tensor& weights, const TileScheme& scheme,
                  int64_t columns, FunctionRef<void(int64_t, int64_t, const float*)> body) {
  const Tensor source = ByDepthAndTap(weights, scheme);
  const int64_t size = TapsSize(source, columns);
  const Tensor buffers(DataType::kF32, {machine.pool.threads(), size});
  machine.pool.ParallelFor(CeilDivide(weights.shape()[0], columns), [&](int64_t panel, int thread) {
    float* taps = buffers.data<float>() + thread * size;
    body(panel * columns, PackTaps(machine, source, panel * columns, columns, taps), taps);
  });
}

// The last row of positions serves only the last row of outputs, which the tiles at the bottom of
// an image may lack. This counts those before them. The same holds for columns.
int64_t TallTiles(std::span<const TilePlace> tiles, const TileScheme& scheme) {
  size_t count = tiles.size();
  while (count > 0 && tiles[count - 1].rows.outputs < scheme.height) --count;
  return static_cast<int64_t>(count);
}

// 2 or 4 if the last of every so many tiles lacks its last column, and otherwise 0.
int64_t NarrowPeriod(std::span<const TilePlace> tiles, const TileScheme& scheme) {
  for (const size_t period : {2, 4}) {
    size_t tile = period - 1;
    while (tile < tiles.size() && tiles[tile].columns.outputs < scheme.width) tile += period;
    if (tile >= tiles.size()) return static_cast<int64_t>(period);
  }
  return 0;
}

// The rows of the product at each position.
class PositionRows {
 public:
  PositionRows(const WinogradWeights::Product& product, const TileScheme& scheme)
      : count_(std::ssize(product.tiles)),
        tall_count_(TallTiles(product.tiles, scheme)),
        last_row_(scheme.positions() - scheme.positions() / scheme.side()) {
    for (int64_t tile = 0; tile < count_; ++tile) {
      starts_[tile] =
          product.inputs + product.tiles[tile].slot * product.input_buffer.layout.tile_stride;
    }
  }

  const float* const* starts() const { return starts_; }
  int64_t CountAt(int64_t position) const { return position < last_row_ ? count_ : tall_count_; }

 private:
  const float* starts_[kMaxBlockRows];
  int64_t count_;
  int64_t tall_count_;
  int64_t last_row_;
};

class TransformedWeights final : public WinogradWeights {
 public:
  TransformedWeights(const Machine& machine, const Tensor& weights, const TileScheme& scheme)
      : WinogradWeights(machine, weights, scheme, WeightForm::kTransformed),
        packed_(AllocateWeights(machine, PanelOffset(RoundUp(filters, machine.simd.lanes)))) {
    ForEachPanel(machine, weights, scheme, panel_columns,
                 [&](int64_t column, int64_t width, const float* taps) {
                   scheme.Transforms(machine.simd)
                       .weights(taps, depth, width, packed_.get() + PanelOffset(column));
                 });
  }

  void Multiply(const Product& product) const override {
    const PositionLayout& out = product.products_layout;
    const PositionRows rows(product, scheme);
    PanelProduct panel{.a_rows = rows.starts(),
                       .segment_offsets = product.input_buffer.run_offsets.data(),
                       .segment_count = scheme.runs(),
                       .segment_length = depth / scheme.runs(),
                       .b = packed_.get() + PanelOffset(product.column),
                       .columns = product.width,
                       .c = product.products,
                       .c_stride = out.tile_stride,
                       .upcoming = &product.upcoming};
    const int64_t positions = scheme.positions();
    product.upcoming.Divide(positions * CeilDivide(std::ssize(product.tiles), kTileRows));
    for (int64_t position = 0; position < positions; ++position) {
      const bool last = position + 1 == positions && product.column + product.width >= filters;
      panel.rows = rows.CountAt(position);
      panel.next_b = last ? packed_.get() : panel.b + depth * product.width;
      if (panel.rows > 0) machine_.simd.multiply_panel(panel);
      panel.segment_offsets += panel.segment_count;
      panel.b = panel.next_b;
      panel.c += out.position_stride;
    }
  }

 private:
  int64_t PanelOffset(int64_t column) const { return column * scheme.positions() * depth; }

  std::shared_ptr<float> packed_;  // [panel][position][depth][filter of the panel].
};

class CompactWeights final : public WinogradWeights {
 public:
  CompactWeights(const Machine& machine, const Tensor& weights, const TileScheme& scheme,
                 WeightForm form)
      : WinogradWeights(machine, weights, scheme, form),
        mixed_(form == WeightForm::kMixed),
        filter_size_(depth * WeightBytes(form, scheme) / kFloat),
        packed_(AllocateWeights(machine, RoundUp(filters, machine.simd.lanes) * filter_size_)) {
    ForEachPanel(machine, weights, scheme, machine.simd.lanes,
                 [&](int64_t column, int64_t /*width*/, const float* taps) {
                   machine.simd.winograd->compact_weights(taps, depth, mixed_,
                                                          packed_.get() + column * filter_size_);
                 });
  }

  Buffer InputBuffer(int64_t tiles) const override {
    const int64_t lanes = machine_.simd.lanes;
    const int64_t row_stride = RoundUp(depth, lanes) * kCompactSide * tile_multiple + kLineFloats;
    const int64_t tile_stride = kCompactSide * row_stride / tile_multiple;
    return {{.tile_stride = tile_stride,
             .position_stride = tile_multiple * lanes,
             .row_stride = row_stride,
             .vector_stride = kCompactSide * tile_multiple * lanes,
             .group_tiles = tile_multiple,
             .member_stride = lanes},
            RoundUp(tiles, tile_multiple) * tile_stride};
  }

  void Multiply(const Product& product) const override {
    const int64_t lanes = machine_.simd.lanes;
    product.upcoming.Divide(product.width / lanes * kCompactSide *
                            CeilDivide(std::ssize(product.tiles), tile_multiple));
    const int64_t tall_tiles = TallTiles(product.tiles, scheme);
    const int64_t narrow_period = NarrowPeriod(product.tiles, scheme);
    for (int64_t n = 0; n < product.width; n += lanes) {
      machine_.simd.winograd->multiply_compact(
          {product.inputs, product.input_buffer.layout, std::ssize(product.tiles), tall_tiles,
           narrow_period, packed_.get() + (product.column + n) * filter_size_, mixed_, depth,
           product.products + n, product.products_layout, &product.upcoming});
    }
  }

 private:
  bool mixed_;
  int64_t filter_size_;
  std::shared_ptr<float> packed_;  // By vectors of filters.
};

class FixedPointWeights final : public WinogradWeights {
 public:
  FixedPointWeights(const Machine& machine, const Tensor& weights, const TileScheme& scheme)
      : WinogradWeights(machine, weights, scheme, WeightForm::kFixedPoint) {
    const Tensor source = ByDepthAndTap(weights, scheme);
    fixed_ = FixedWeights::Quantize(
        machine, scheme.positions(), depth, filters,
        [&](int64_t column, float* packed) {
          const Tensor taps(DataType::kF32, {TapsSize(source, panel_columns)});
          const int64_t width =
              PackTaps(machine, source, column, panel_columns, taps.data<float>());
          scheme.Transforms(machine.simd).weights(taps.data<float>(), depth, width, packed);
        },
        scheme.height == 2 && scheme.square() ? kMaxFixedDepth : kAmplifiedDepth);
  }

  bool usable() const { return fixed_ != nullptr; }

  // The quantised rows follow the others, which the guard may need.
  Buffer InputBuffer(int64_t tiles) const override {
    Buffer buffer = WinogradWeights::InputBuffer(tiles);
    const int64_t kept = scheme.positions() * CeilDivide(depth, fixed_->block_depth());
    buffer.size += RowsSize(tiles) * (KeepsRows() ? kept : 1);
    return buffer;
  }

  void Multiply(const Product& product) const override {
    const auto& [in, size, run_offsets] = product.input_buffer;
    const FixedKernels& kernels = *machine_.fixed;
    const int64_t positions = scheme.positions();
    const PositionRows rows(product, scheme);
    float* memory = product.inputs + positions * in.position_stride;
    FixedProduct panel{{.columns = product.width,
                        .c = product.products,
                        .c_stride = product.products_layout.tile_stride,
                        .upcoming = &product.upcoming}};
    panel.remainder_offset = fixed_->remainder_offset();
    panel.recomputed = &machine_.recomputed;
    product.upcoming.Divide(positions * CeilDivide(std::ssize(product.tiles), kernels.tile_rows) *
                            CeilDivide(product.width, kernels.tile_columns));
    for (int64_t position = 0; position < positions; ++position) {
      panel.rows = rows.CountAt(position);
      for (int64_t start = 0; start < depth && panel.rows > 0; start += fixed_->block_depth()) {
        const int64_t steps = std::min(fixed_->block_depth(), depth - start);
        panel.source = {rows.starts(),
                        panel.rows,
                        &run_offsets[position * scheme.runs()],
                        depth / scheme.runs(),
                        start,
                        steps,
                        fixed_->factors(position) + start};
        panel.a = FixedRows(machine_.simd.lanes, panel.rows, memory);
        if (product.fresh) kernels.quantize_rows(panel.source, panel.a);
        if (KeepsRows()) memory += RowsSize(std::ssize(product.tiles));
        panel.b = fixed_->Panel(product.column, start, position);
        const bool last = position + 1 == positions && product.column + product.width >= filters;
        panel.next_b =
            last ? fixed_->Panel(0, 0) : panel.b + FixedColumnSize(steps) * product.width;
        panel.epilogue = {{{panel.c, panel.c_stride}}, start > 0 ? 1 : 0};
        kernels.multiply_panel(panel);
      }
      panel.c += product.products_layout.position_stride;
    }
  }

 private:
  // With one panel, rows are used once, and the next take their place in the first cache.
  bool KeepsRows() const { return filters > panel_columns; }

  int64_t RowsSize(int64_t tiles) const {
    return FixedRows::Size(machine_.simd.lanes, tiles, std::min(depth, fixed_->block_depth()));
  }

  std::shared_ptr<const FixedWeights> fixed_;
};

int64_t TileMultiple(const Machine& machine, WeightForm form) {
  return form == WeightForm::kMixed || form == WeightForm::kTaps
             ? machine.simd.winograd->group_tiles
             : 1;
}

}  // namespace

int64_t WeightBytes(WeightForm form, const TileScheme& scheme) {
  if (form == WeightForm::kTransformed) return scheme.positions() * kFloat;
  if (form == WeightForm::kFixedPoint) return scheme.positions() * kFloat / 2;
  return (form == WeightForm::kMixed ? scheme.side() : scheme.taps) * scheme.taps * kFloat;
}

std::unique_ptr<WinogradWeights> WinogradWeights::Make(const Machine& machine,
                                                       const Tensor& weights,
                                                       const TileScheme& scheme, WeightForm form) {
  if (form == WeightForm::kTransformed) {
    return std::make_unique<TransformedWeights>(machine, weights, scheme);
  }
  if (form != WeightForm::kFixedPoint) {
    return std::make_unique<CompactWeights>(machine, weights, scheme, form);
  }
  auto fixed = std::make_unique<FixedPointWeights>(machine, weights, scheme);
  return fixed->usable() ? std::move(fixed) : nullptr;
}

WinogradWeights::WinogradWeights(const Machine& machine, const Tensor& weights,
                                 const TileScheme& scheme, WeightForm form)
    : scheme(scheme),
      form(form),
      depth(scheme.Depth(weights.shape()[1])),
      filters(weights.shape()[0]),
      bytes(depth * filters * WeightBytes(form, scheme)),
      panel_columns(std::min(machine.simd.panel_columns, RoundUp(filters, machine.simd.lanes))),
      tile_multiple(TileMultiple(machine, form)),
      machine_(machine) {}

WinogradWeights::Buffer WinogradWeights::InputBuffer(int64_t tiles) const {
  const int64_t lanes = machine_.simd.lanes;
  Buffer buffer = MatrixBuffer(tiles, RoundUp(depth, lanes));
  if (!scheme.square()) {
    const int64_t run_length = depth / scheme.runs();
    const int64_t run_stride = RoundUp(tiles * run_length, kLineFloats) + kLineFloats;
    const int64_t stride = (scheme.runs() * run_stride) | kLineFloats;
    buffer = {{run_length / scheme.columns, stride, run_stride, lanes},
              scheme.positions() * stride};
  }
  for (int64_t position = 0; position < scheme.positions(); ++position) {
    for (int64_t run = 0; run < scheme.runs(); ++run) {
      buffer.run_offsets.push_back(position * buffer.layout.position_stride +
                                   run * buffer.layout.row_stride);
    }
  }
  return buffer;
}

WinogradWeights::Buffer WinogradWeights::MatrixBuffer(int64_t tiles, int64_t width) const {
  // The extra cache line keeps the positions of a tile out of each other's sets.
  const int64_t stride = tiles * width + kLineFloats;
  return {{width, stride, scheme.side() * stride, machine_.simd.lanes},
          scheme.positions() * stride};
}

}  // namespace ridgeline::cpu
