#pragma once

#include <cstdint>

#include "devices/cpu/machine.h"

namespace ridgeline::cpu {

// A dense tensor seen as [outer, reduced, inner], for work along the middle axis.
struct Sections {
  // The most columns in a strip.
  static constexpr int64_t kStripColumns = 512;

  // The reduced axes are those on which `kept` differs from the input's shape. They must be
  // neighbours in `order`, in which the input is dense, but for axes of size 1.
  Sections(const Layout& input, const Shape& kept, const Axes& order);

  // Calls body(index on the outer axis, first column, columns) for strips that cover the tensor.
  void ForEachStrip(const Machine& machine, double element_cycles,
                    FunctionRef<void(int64_t, int64_t, int64_t)> body) const;

  // For rows too short to fill vectors. Calls body(first row, rows, tile) for parts of rows `begin`
  // to `end` of `in`, each transposed into a dense [reduced][rows] tile that the body may change.
  void ForEachTile(const Simd& simd, const std::byte* in, int64_t begin, int64_t end,
                   FunctionRef<void(int64_t, int64_t, std::byte*)> body) const;

  int64_t element_size;
  int64_t outer = 1;
  int64_t reduced = 1;
  int64_t inner = 1;
};

// The input's memory order, with those axes moved innermost.
Axes OrderWithReducedInnermost(const Layout& input, const Shape& kept);

}  // namespace ridgeline::cpu
