#include "base/strided_copy.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace ridgeline {
namespace {

constexpr size_t kFrom = 0;
constexpr size_t kTo = 1;
constexpr int64_t kTransposedColumns = 64;
constexpr int64_t kLineBytes = 64;
constexpr int64_t kShortLoop = 16;
constexpr int64_t kWordBytes = 8;  // Only complex128 is wider.

// A loop over both sides, with its steps in bytes.
struct Loop {
  int64_t count;
  int64_t from_step;
  int64_t to_step;
};

// For runs of kBytes, or with a second move that overlaps the first, of up to twice that.
template <int64_t kBytes>
void CopyRunsOf(const std::byte* from, std::byte* to, Loop loop, int64_t bytes) {
  const auto move = [&](int64_t i, int64_t offset) {
    std::memcpy(to + i * loop.to_step + offset, from + i * loop.from_step + offset, kBytes);
  };
  if (bytes == kBytes) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < loop.count; ++i) move(i, 0);
    return;
  }
  for (int64_t i = 0; i < loop.count; ++i) {
    move(i, 0);
    move(i, bytes - kBytes);
  }
}

// Each step copies `bytes`. A call of memcpy would cost more than a short run does.
void CopyRuns(const std::byte* from, std::byte* to, Loop loop, int64_t bytes) {
  static constexpr decltype(&CopyRunsOf<1>) kShort[] = {
      CopyRunsOf<1>,  CopyRunsOf<2>,  CopyRunsOf<4>, CopyRunsOf<8>,
      CopyRunsOf<16>, CopyRunsOf<32>, CopyRunsOf<64>};
  const size_t power = std::bit_width(static_cast<uint64_t>(bytes)) - 1;
  if (power < std::size(kShort)) return kShort[power](from, to, loop, bytes);
  for (int64_t i = 0; i < loop.count; ++i) {
    std::memcpy(to + i * loop.to_step, from + i * loop.from_step, bytes);
  }
}

// Repeats one element of `size` over at least kLineBytes.
void Fill(const std::byte* from, int64_t size, std::byte* to, int64_t bytes) {
  uint64_t word = 0;
  for (int64_t i = 0; i < 8; ++i) reinterpret_cast<std::byte*>(&word)[i] = from[i & (size - 1)];
  const uint64_t line[] = {word, word, word, word, word, word, word, word};
  for (int64_t i = 0; i + kLineBytes < bytes; i += kLineBytes)
    std::memcpy(to + i, line, kLineBytes);
  std::memcpy(to + bytes - kLineBytes, line, kLineBytes);
}

void CopySheet(const std::byte* from, std::byte* to, Loop rows, Loop columns, int64_t size) {
  const int64_t bytes = columns.count * size;
  if (columns.from_step == size && columns.to_step == size) return CopyRuns(from, to, rows, bytes);
  const bool fills = columns.from_step == 0 && columns.to_step == size && bytes >= kLineBytes &&
                     size <= kWordBytes;
  if (!fills && columns.count < std::min(rows.count, kShortLoop)) std::swap(rows, columns);
  for (int64_t i = 0; i < rows.count; ++i) {
    const std::byte* source = from + i * rows.from_step;
    std::byte* target = to + i * rows.to_step;
    fills ? Fill(source, size, target, bytes) : CopyRuns(source, target, columns, size);
  }
}

// The columns are the target's innermost axis. If the source is dense on another, that becomes the
// rows, so that a block uses whole cache lines on both sides.
BlockGrid CutIntoBlocks(const Layout& from, const Layout& to) {
  LoopNest loops = LoopNest::Merge(to.shape, {from.strides, to.strides}, MemoryOrder(to), 2);
  const auto last = std::ssize(loops.sizes) - 1;
  const Strides& reads = loops.strides[kFrom];
  const int64_t dense = std::find(reads.begin(), reads.end(), 1) - reads.begin();
  const bool fills = reads[last] == 0 && loops.sizes[last] >= kShortLoop;
  if (dense >= last || reads[last] == 1 || fills) return BlockGrid(std::move(loops));
  for (Strides* values : {&loops.sizes, &loops.strides[kFrom], &loops.strides[kTo]}) {
    std::rotate(values->begin() + dense, values->begin() + dense + 1, values->begin() + last);
  }
  const int64_t rows = std::max<int64_t>(loops.sizes[last - 1], 1);
  return BlockGrid(std::move(loops), std::max(kTransposedColumns, BlockGrid::kBlockSize / rows));
}

}  // namespace

StridedCopy::StridedCopy(const Layout& from, const Layout& to, Transposer transposer)
    : element_size_(static_cast<int64_t>(SizeOf(to.type))), grid_(CutIntoBlocks(from, to)) {
  const bool transposes = element_size_ <= kWordBytes && grid_.RowStride(kFrom) == 1 &&
                          grid_.ColumnStride(kFrom) != 1 && grid_.ColumnStride(kTo) == 1;
  transposer_ = transposes && (grid_.ColumnStride(kFrom) != 0 || grid_.columns() < kShortLoop)
                    ? transposer
                    : nullptr;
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
  const int64_t size = element_size_;
  const bool transposes =
      transposer_ != nullptr && std::max(block.rows, block.columns) >= kShortLoop;
  const BlockGrid::Block tall = transposes ? block : block.Tallest();
  const Loop rows{tall.rows, grid_.RowStride(tall, kFrom) * size,
                  grid_.RowStride(tall, kTo) * size};
  const Loop columns{tall.columns, grid_.ColumnStride(kFrom) * size,
                     grid_.ColumnStride(kTo) * size};
  from += grid_.Start(tall, kFrom) * size;
  to += grid_.Start(tall, kTo) * size;
  for (int64_t sheet = 0; sheet < tall.sheets; ++sheet) {
    const std::byte* source = from + sheet * grid_.SheetStride(tall, kFrom) * size;
    std::byte* target = to + sheet * grid_.SheetStride(tall, kTo) * size;
    // The source's rows are our columns.
    transposes ? transposer_(size, source, grid_.ColumnStride(kFrom), target, grid_.RowStride(kTo),
                             columns.count, rows.count)
               : CopySheet(source, target, rows, columns, size);
  }
}

void CopyElements(const Tensor& from, const Tensor& to) {
  const Layout source{from.type(), to.shape(), BroadcastStrides(from.layout(), to.shape())};
  StridedCopy(source, to.layout()).Run(from.raw_data(), to.raw_data());
}

}  // namespace ridgeline
