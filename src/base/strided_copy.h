// Copying between any two layouts of the same shape and type.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/block_grid.h"
#include "ridgeline/tensor.h"

namespace ridgeline {

// A copy, cut into blocks that threads may run in any order. Neither side
// needs to be aligned, and they must not overlap.
class StridedCopy {
 public:
  // to[column * to_stride + row] = from[row * from_stride + column].
  using Transposer = void (*)(int64_t element_size, const std::byte* from, int64_t from_stride,
                              std::byte* to, int64_t to_stride, int64_t rows, int64_t columns);

  // `transposer`, if given, replaces the scalar loop where it fits.
  StridedCopy(const Layout& from, const Layout& to, Transposer transposer = nullptr);

  const BlockGrid& grid() const { return grid_; }

  void Run(const std::byte* from, std::byte* to, int64_t first_block, int64_t end_block) const;
  void Run(const std::byte* from, std::byte* to) const { Run(from, to, 0, grid_.count()); }

  // Copies elements [begin, end) in the target's memory order. Both sides must have the same
  // innermost axis.
  void RunElements(const std::byte* from, std::byte* to, int64_t begin, int64_t end) const;

 private:
  void CopyBlock(const std::byte* from, std::byte* to, const BlockGrid::Block& block) const;

  int64_t element_size_;
  BlockGrid grid_;
  Transposer transposer_;
};

// Copies the elements of `from`, broadcast to the shape of `to`.
void CopyElements(const Tensor& from, const Tensor& to);

}  // namespace ridgeline
