#include "devices/cpu/sections.h"

#include <algorithm>

namespace ridgeline::cpu {

Axes OrderWithReducedInnermost(const Layout& input, const Shape& kept) {
  Axes order = MemoryOrder(input);
  std::stable_partition(order.begin(), order.end(),
                        [&](int64_t axis) { return input.shape[axis] == kept[axis]; });
  return order;
}

Sections::Sections(const Layout& input, const Shape& kept, const Axes& order)
    : element_size(static_cast<int64_t>(SizeOf(input.type))) {
  for (const int64_t axis : order) {
    (input.shape[axis] != kept[axis] ? reduced : reduced == 1 ? outer : inner) *= input.shape[axis];
  }
}

void Sections::ForEachStrip(const Machine& machine, double element_cycles,
                            FunctionRef<void(int64_t, int64_t, int64_t)> body) const {
  const int64_t strips = CeilDivide(inner, kStripColumns);
  const double cycles =
      20 + static_cast<double>(reduced * std::min(inner, kStripColumns)) * element_cycles;
  machine.ForRanges(outer * strips, cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t column = task % strips * kStripColumns;
      body(task / strips, column, std::min(kStripColumns, inner - column));
    }
  });
}

void Sections::ForEachTile(const Simd& simd, const std::byte* in, int64_t begin, int64_t end,
                           FunctionRef<void(int64_t, int64_t, std::byte*)> body) const {
  constexpr int64_t kTileBytes = 8 << 10;
  alignas(64) std::byte tile[kTileBytes];
  const int64_t row_bytes = reduced * element_size;
  const int64_t most = std::min(kStripColumns, kTileBytes / row_bytes / 16 * 16);
  for (int64_t row = begin; row < end; row += most) {
    const int64_t rows = std::min(most, end - row);
    simd.transpose(element_size, in + row * row_bytes, reduced, tile, rows, rows, reduced);
    body(row, rows, tile);
  }
}

}  // namespace ridgeline::cpu
