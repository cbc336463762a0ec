#include "base/strided_copy.h"

#include <algorithm>
#include <cstring>

namespace ridgeline {
namespace {

constexpr size_t kFrom = 0;
constexpr size_t kTo = 1;
constexpr int64_t kTransposedColumns = 64;

template <int64_t kSize>
void CopyRow(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
             int64_t count) {
  if (from_stride == 1 && to_stride == 1) {
    std::memcpy(to, from, count * kSize);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * to_stride * kSize, from + i * from_stride * kSize, kSize);
  }
}

// The columns are the target's innermost axis. If the source is dense on another, that becomes the
// rows, so that a block uses whole cache lines on both sides.
BlockGrid CutIntoBlocks(const Layout& from, const Layout& to) {
  LoopNest loops = LoopNest::Merge(to.shape, {from.strides, to.strides}, MemoryOrder(to), 2);
  const auto last = std::ssize(loops.sizes) - 1;
  const Strides& reads = loops.strides[kFrom];
  const int64_t dense = std::find(reads.begin(), reads.end(), 1) - reads.begin();
  if (dense >= last || reads[last] == 1) return BlockGrid(std::move(loops));
  for (Strides* values : {&loops.sizes, &loops.strides[kFrom], &loops.strides[kTo]}) {
    std::rotate(values->begin() + dense, values->begin() + dense + 1, values->begin() + last);
  }
  const int64_t rows = std::max<int64_t>(loops.sizes[last - 1], 1);
  return BlockGrid(std::move(loops), std::max(kTransposedColumns, BlockGrid::kBlockSize / rows));
}

}  // namespace

StridedCopy::StridedCopy(const Layout& from, const Layout& to, Transposer transposer)
    : element_size_(static_cast<int64_t>(SizeOf(to.type))), grid_(CutIntoBlocks(from, to)) {
  const bool transposes =
      grid_.RowStride(kFrom) == 1 && grid_.ColumnStride(kFrom) != 1 && grid_.ColumnStride(kTo) == 1;
  transposer_ = transposes && element_size_ == 4 ? transposer : nullptr;
}

void StridedCopy::Run(const std::byte* from, std::byte* to, int64_t first_block,
                      int64_t end_block) const {
  for (int64_t index = first_block; index < end_block; ++index)
    CopyBlock(from, to, grid_.At(index));
}

void StridedCopy::RunElements(const std::byte* from, std::byte* to, int64_t begin,
                              int64_t end) const {
  grid_.ForEachBlockIn(begin, end,
                       [&](const BlockGrid::Block& block) { CopyBlock(from, to, block); });
}

void StridedCopy::CopyBlock(const std::byte* from, std::byte* to,
                            const BlockGrid::Block& block) const {
  from += grid_.Start(block, kFrom) * element_size_;
  to += grid_.Start(block, kTo) * element_size_;
  const int64_t rows = block.rows;
  const int64_t columns = block.columns;
  if (transposer_ != nullptr) {
    // NOLINTNEXTLINE(readability-suspicious-call-argument): the source's rows are our columns.
    return transposer_(from, grid_.ColumnStride(kFrom), to, grid_.RowStride(kTo), columns, rows);
  }
  const auto copy_row = element_size_ == 1   ? CopyRow<1>
                        : element_size_ == 2 ? CopyRow<2>
                        : element_size_ == 4 ? CopyRow<4>
                                             : CopyRow<8>;
  for (int64_t row = 0; row < rows; ++row) {
    copy_row(from + row * grid_.RowStride(kFrom) * element_size_, grid_.ColumnStride(kFrom),
             to + row * grid_.RowStride(kTo) * element_size_, grid_.ColumnStride(kTo), columns);
  }
}

void CopyElements(const Tensor& from, const Tensor& to) {
  const Layout source{from.type(), to.shape(), BroadcastStrides(from.layout(), to.shape())};
  StridedCopy(source, to.layout()).Run(from.raw_data(), to.raw_data());
}

}  // namespace ridgeline
