#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "base/arithmetic.h"
#include "base/strides.h"

namespace ridgeline {

// A loop nest whose two innermost loops, the rows and columns, are cut into blocks of a few
// kilobytes. Threads may take the blocks in any order. Where all the rows and columns make only a
// small sheet, a block is several steps of the next loop out.
class BlockGrid {
 public:
  static constexpr int64_t kBlockSize = 4096;

  struct Block {
    int64_t outer;  // The flat index in the outer loops.
    int64_t row;
    int64_t column;
    int64_t rows;
    int64_t columns;
    int64_t sheets = 1;
    bool turned = false;  // Whether the sheets and the rows have exchanged their loops.

    // The same elements, in as few sheets as can be.
    Block Tallest() const {
      return sheets > rows ? Block{outer, row, column, sheets, columns, rows, !turned} : *this;
    }
  };

  explicit BlockGrid(LoopNest loops, int64_t max_columns = kBlockSize)
      : loops_(std::move(loops)),
        row_loop_(loops_.sizes.size() - 2),
        block_columns_(std::clamp<int64_t>(loops_.sizes.back(), 1, max_columns)),
        block_rows_(std::clamp<int64_t>(loops_.sizes[row_loop_], 1, kBlockSize / block_columns_)),
        column_blocks_(CeilDivide(loops_.sizes.back(), block_columns_)),
        row_blocks_(CeilDivide(loops_.sizes[row_loop_], block_rows_)),
        sheets_(row_loop_ > 0 ? loops_.sizes[row_loop_ - 1] : 1),
        block_sheets_(row_blocks_ * column_blocks_ == 1 && sheets_ > 1
                          ? std::min(sheets_, kBlockSize / (block_rows_ * block_columns_))
                          : 1),
        sheet_blocks_(CeilDivide(sheets_, block_sheets_)),
        count_(ElementCount(OuterSizes()) / std::max<int64_t>(sheets_, 1) * sheet_blocks_ *
               row_blocks_ * column_blocks_) {}

  int64_t count() const { return count_; }
  int64_t columns() const { return loops_.sizes.back(); }
  // The most elements in a block.
  int64_t block_size() const { return block_sheets_ * block_rows_ * block_columns_; }

  int64_t RowStride(size_t operand) const { return loops_.strides[operand][row_loop_]; }
  int64_t ColumnStride(size_t operand) const { return loops_.strides[operand].back(); }
  int64_t RowStride(const Block& block, size_t operand) const {
    return loops_.strides[operand][row_loop_ - block.turned];
  }
  int64_t SheetStride(const Block& block, size_t operand) const {
    return block.sheets > 1 ? loops_.strides[operand][row_loop_ - !block.turned] : 0;
  }

  Block At(int64_t index) const {
    if (block_sheets_ > 1) {
      const int64_t sheet = index % sheet_blocks_ * block_sheets_;
      return {index / sheet_blocks_ * sheets_ + sheet, 0, 0, block_rows_, block_columns_,
              std::min(block_sheets_, sheets_ - sheet)};
    }
    const int64_t column = index % column_blocks_ * block_columns_;
    const int64_t row = index / column_blocks_ % row_blocks_ * block_rows_;
    return {index / column_blocks_ / row_blocks_, row, column,
            std::min(block_rows_, loops_.sizes[row_loop_] - row),
            std::min(block_columns_, loops_.sizes.back() - column)};
  }

  // Calls body(block) for blocks of any size that cover steps [begin, end) of the whole nest.
  template <class Body>
  void ForEachBlockIn(int64_t begin, int64_t end, const Body& body) const {
    const int64_t rows = loops_.sizes[row_loop_];
    const int64_t columns = loops_.sizes.back();
    while (begin < end) {
      Block block{begin / columns / rows, begin / columns % rows, begin % columns, 1};
      block.columns = std::min(columns - block.column, end - begin);
      if (block.columns == columns)
        block.rows = std::min(rows - block.row, (end - begin) / columns);
      body(block);
      begin += block.rows * block.columns;
    }
  }

  // The offset of the block's first element.
  int64_t Start(const Block& block, size_t operand) const {
    return OffsetOf(block.outer, OuterSizes(), loops_.strides[operand]) +
           block.row * RowStride(operand) + block.column * ColumnStride(operand);
  }

 private:
  std::span<const int64_t> OuterSizes() const { return {loops_.sizes.data(), row_loop_}; }

  LoopNest loops_;
  size_t row_loop_;
  int64_t block_columns_;
  int64_t block_rows_;
  int64_t column_blocks_;
  int64_t row_blocks_;
  int64_t sheets_;
  int64_t block_sheets_;
  int64_t sheet_blocks_;
  int64_t count_;
};

}  // namespace ridgeline
