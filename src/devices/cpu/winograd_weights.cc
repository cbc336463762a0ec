#include "devices/cpu/winograd_weights.h"

#include <algorithm>

#include "devices/cpu/contraction.h"
#include "devices/cpu/packing.h"

namespace ridgeline::cpu {
namespace {

constexpr int64_t kFloat = sizeof(float);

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
  return weights.View(
      {scheme.phases, scheme.columns, shape[1], scheme.taps, shape[0]},
      {strides[axis], strides.back(), strides[1], strides[axis] * scheme.phases, strides[0]}, 0);
}

// Calls body(first filter, width, taps[depth][tap][width]) for each `columns` filters, on all
// threads. The width is whole vectors.
void ForEachPanel(const Machine& machine, const Tensor& weights, const TileScheme& scheme,
                  int64_t columns, FunctionRef<void(int64_t, int64_t, const float*)> body) {
  const Tensor source = ByDepthAndTap(weights, scheme);
  const int64_t filters = source.shape().back();
  const auto packer_of = [&](int64_t count) {
    Layout layout = source.layout();
    layout.shape.back() = count;
    return Packer(machine, layout, layout.rank() - 1);
  };
  const int64_t panels = CeilDivide(filters, columns);
  const int64_t last_columns = filters - (panels - 1) * columns;
  const Packer packers[] = {packer_of(std::min(columns, filters)), packer_of(last_columns)};
  const Tensor buffers(DataType::kF32, {machine.pool.threads(), packers[0].size()});
  machine.pool.ParallelFor(panels, [&](int64_t panel, int thread) {
    const bool last = panel + 1 == panels;
    float* taps = buffers.data<float>() + thread * packers[0].size();
    packers[last ? 1 : 0].Pack(
        source.raw_data() + panel * columns * source.strides().back() * kFloat, taps);
    body(panel * columns, RoundUp(last ? last_columns : columns, machine.simd.lanes), taps);
  });
}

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
    const PositionLayout& in = product.inputs_layout;
    const PositionLayout& out = product.products_layout;
    const float* rows[kMaxBlockRows];
    for (int64_t tile = 0; tile < product.tiles; ++tile) {
      rows[tile] = product.inputs + in.TileOffset(tile);
    }
    int64_t offset = 0;
    PanelProduct panel{.a_rows = rows,
                       .segment_offsets = &offset,
                       .segment_count = 1,
                       .segment_length = depth,
                       .b = packed_.get() + PanelOffset(product.column),
                       .columns = product.width,
                       .c = product.products,
                       .c_stride = out.tile_stride,
                       .upcoming = &product.upcoming};
    const int64_t positions = scheme.positions();
    product.upcoming.Divide(positions * CeilDivide(product.tiles, kTileRows));
    for (int64_t position = 0; position < positions; ++position) {
      const bool last = position + 1 == positions && product.column + product.width >= filters;
      panel.rows = TilesAt(product, position);
      panel.next_b = last ? packed_.get() : panel.b + depth * product.width;
      if (panel.rows > 0) machine_.simd.multiply_panel(panel);
      offset += in.position_stride;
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
                            CeilDivide(product.tiles, tile_multiple));
    for (int64_t n = 0; n < product.width; n += lanes) {
      machine_.simd.winograd->multiply_compact(
          {product.inputs, product.inputs_layout, product.tiles, product.tall_tiles,
           packed_.get() + (product.column + n) * filter_size_, mixed_, depth, product.products + n,
           product.products_layout, &product.upcoming});
    }
  }

 private:
  bool mixed_;
  int64_t filter_size_;
  std::shared_ptr<float> packed_;  // By vectors of filters.
};

}  // namespace

int64_t WeightBytes(WeightForm form, const TileScheme& scheme) {
  if (form == WeightForm::kTransformed) return scheme.positions() * kFloat;
  return (form == WeightForm::kMixed ? scheme.side() : scheme.taps) * scheme.taps * kFloat;
}

std::unique_ptr<WinogradWeights> WinogradWeights::Make(const Machine& machine,
                                                       const Tensor& weights,
                                                       const TileScheme& scheme, WeightForm form) {
  if (form == WeightForm::kTransformed) {
    return std::make_unique<TransformedWeights>(machine, weights, scheme);
  }
  return std::make_unique<CompactWeights>(machine, weights, scheme, form);
}

WinogradWeights::WinogradWeights(const Machine& machine, const Tensor& weights,
                                 const TileScheme& scheme, WeightForm form)
    : scheme(scheme),
      depth(scheme.Depth(weights.shape()[1])),
      filters(weights.shape()[0]),
      bytes(depth * filters * WeightBytes(form, scheme)),
      panel_columns(std::min(machine.simd.panel_columns, RoundUp(filters, machine.simd.lanes))),
      tile_multiple(form == WeightForm::kTransformed ? kTileRows
                                                     : machine.simd.winograd->group_tiles),
      machine_(machine) {}

WinogradWeights::Buffer WinogradWeights::InputBuffer(int64_t tiles) const {
  const int64_t lanes = machine_.simd.lanes;
  const bool overruns = scheme.Depth(1) > 1 && depth / scheme.Depth(1) % lanes != 0;
  return MatrixBuffer(tiles, RoundUp(depth, lanes) + (overruns ? lanes : 0));
}

WinogradWeights::Buffer WinogradWeights::MatrixBuffer(int64_t tiles, int64_t width) const {
  // The extra cache line keeps the positions of a tile out of each other's sets.
  const int64_t stride = tiles * width + kLineFloats;
  return {{width, stride, scheme.side() * stride, machine_.simd.lanes},
          scheme.positions() * stride};
}

}  // namespace ridgeline::cpu
