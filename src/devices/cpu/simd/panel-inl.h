// The loop over a panel's register tiles, which every arithmetic shares.
//
// An Arithmetic names its Product, a PanelProduct or a struct derived from it, and says how large a
// tile may be, how fast it prefetches, which rows may share one, and how to Sum it. Operands are
// 32-bit words; a narrower type packs several steps of the depth into each.
#if defined(RIDGELINE_PANEL_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGELINE_PANEL_INL_H_
#undef RIDGELINE_PANEL_INL_H_
#else
#define RIDGELINE_PANEL_INL_H_
#endif

#include <array>
#include <span>
#include <utility>

#include "devices/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {

constexpr int kPanelVectors = kHas32Registers ? 4 : 2;

// A tile's place in the panel, and its share of the next panel to prefetch, at a pace that lets
// kTiles tiles cover all of that.
template <int kVectors, int kTiles>
struct PanelStream {
  HWY_INLINE Vector B(int n, int step) const { return Read(b + (step * kVectors + n) * kLanes); }

  template <int kSteps>
  HWY_INLINE void Advance() {
    constexpr int64_t kFloats = kSteps * kVectors * kLanes;
    b += kFloats;
    RIDGELINE_UNROLL
    for (int line = 0; line <= (kFloats - 1) / (kTiles * kLineFloats); ++line) {
      __builtin_prefetch(prefetch + 64 * line, 0, 2);
    }
    prefetch += kSteps * prefetch_step;
  }

  const float* b;
  const char* prefetch;
  int64_t prefetch_step;
};

template <class Arithmetic, int kRows, int kVectors>
HWY_NOINLINE void MultiplyTile(const typename Arithmetic::Product& product, int64_t row,
                               const char* prefetch, int64_t prefetch_step) {
  PanelStream<kVectors, Arithmetic::kPrefetchingTiles> stream{product.b, prefetch, prefetch_step};
  Vector sums[kRows][kVectors];
  Arithmetic::Sum(product, row, stream, sums);
  FinishTile(sums, product.epilogue, product.c, product.c_stride, row, 0, kRows,
             product.columns - (kVectors - 1) * kLanes);
}

// Asks for the lines that a tile's epilogue will read and write.
template <int kVectors>
HWY_INLINE void PrefetchTile(const PanelProduct& product, int64_t first, int64_t rows) {
  for (int64_t row = first; row < first + rows; ++row) {
    RIDGELINE_UNROLL
    for (int n = 0; n < kVectors * kLanes; n += kLineFloats) {
      PrefetchForWriting(product.c + row * product.c_stride + n);
    }
  }
  for (const auto& [data, stride] :
       std::span(product.epilogue.addends, product.epilogue.addend_count)) {
    for (int64_t row = first; stride != 0 && data != product.c && row < first + rows; ++row) {
      RIDGELINE_UNROLL
      for (int n = 0; n < kVectors * kLanes; n += kLineFloats)
        __builtin_prefetch(data + row * stride + n);
    }
  }
}

// The tiles of each height, from 1.
template <class Arithmetic, int kVectors, int... kHeights>
constexpr auto ListTiles(std::integer_sequence<int, kHeights...> /*heights*/) {
  return std::array{MultiplyTile<Arithmetic, kHeights + 1, kVectors>...};
}

template <class Arithmetic, int kVectors = Arithmetic::kMaxVectors>
void MultiplyPanel(const typename Arithmetic::Product& product) {
  if constexpr (kVectors > 1) {
    if (product.columns <= (kVectors - 1) * kLanes) {
      return MultiplyPanel<Arithmetic, kVectors - 1>(product);
    }
  }
  static constexpr auto kTiles =
      ListTiles<Arithmetic, kVectors>(std::make_integer_sequence<int, Arithmetic::kMaxRows>());
  // Tiles differ by at most one row, since a very short one would wait for its loads.
  const int64_t tiles = (product.rows + Arithmetic::kMaxRows - 1) / Arithmetic::kMaxRows;
  const int64_t height = product.rows / tiles;
  const int64_t taller = product.rows % tiles;
  constexpr int64_t kRowBytes = kVectors * kLanes * sizeof(float);
  // A lone tile only streams through memory, which is fastest with no second stream beside it.
  const int64_t prefetch_step =
      tiles == 1 ? 0
                 : (kRowBytes - 1) / std::max<int64_t>(tiles, Arithmetic::kPrefetchingTiles) + 1;
  const char* prefetch = reinterpret_cast<const char*>(product.next_b);
  if (product.cold) PrefetchTile<kVectors>(product, 0, height + (taller > 0 ? 1 : 0));
  for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
    const int64_t rows = height + (tile < taller ? 1 : 0);
    if (product.cold)
      PrefetchTile<kVectors>(product, row + rows, std::min(rows, product.rows - row - rows));
    if (product.upcoming != nullptr) product.upcoming->Issue();
    for (const int64_t end = row + rows; row < end;) {
      const int64_t alike = Arithmetic::RowsAlike(product, row, end - row);
      kTiles[alike - 1](product, row, prefetch, prefetch_step);
      row += alike;
    }
    prefetch += prefetch_step * product.segment_count * product.segment_length;
  }
}

}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
