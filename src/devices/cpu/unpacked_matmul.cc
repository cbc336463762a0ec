#include "devices/cpu/unpacked_matmul.h"

#include <algorithm>
#include <utility>

#include "devices/cpu/simd/unpacked.h"

namespace ridgeline::cpu {
namespace {

// Packing costs about as much as multiplying by this many rows.
constexpr int64_t kRowsWorthPacking = 12;
// A `b` of at most this many elements stays in the first cache, whatever its layout.
constexpr int64_t kSmallMatrix = 1024;
// The most columns in a block, and about how many elements, which the tail finds in the cache.
constexpr int64_t kBlockColumns = 512;
constexpr int64_t kBlockSize = 8192;
// Whole register tiles of any kernel.
constexpr int64_t kRowMultiple = 12;
constexpr int64_t kColumnMultiple = 64;

// The sizes of each product. All the rows of a batch that shares `b` count as one product's.
struct Sizes {
  Sizes(const Layout& b, const Shape& shape)
      : depth(b.shape.end()[-2]),
        columns(shape.back()),
        rows(b.size() == depth * columns ? ElementCount(shape) / columns : shape.end()[-2]) {}

  int64_t depth;
  int64_t columns;
  int64_t rows;
};

// Whether the lanes are better filled by the depth than by the columns. A `b` that lies the other
// way is then transposed, which is worth it only if it has few columns, or cannot be helped.
bool RunsAlongDepth(const Machine& machine, const Layout& b, const Sizes& sizes) {
  const int64_t lanes = machine.simd.lanes;
  if (sizes.depth <= kMaxUnpackedDepth) return false;
  if (sizes.columns <= lanes / 2 && sizes.depth >= 2 * lanes * sizes.columns) {
    return sizes.rows >= sizes.columns || b.strides.back() != 1;
  }
  return b.strides.end()[-2] == 1 && (sizes.columns == 1 || sizes.rows <= kRowsWorthPacking);
}

// The input, copied unless it is dense along that axis from the end.
Layout RequireDenseAxis(BindContext& context, size_t index, int64_t from_end) {
  Layout input = context.Input(index);
  const int64_t axis = std::ssize(input.shape) - from_end;
  if (input.shape[axis] <= 1 || input.strides[axis] == 1) return input;
  return context.RequireOrder(index, OrderWithInnermost(input.rank(), axis));
}

// Loops over the batch and then the rows, with the strides of `a` and `b`. Axes of the batch that
// only continue the rows of `a` are merged with those.
LoopNest RowLoops(const Layout& a, const Layout& b, const Shape& shape) {
  std::vector<Strides> strides = {BroadcastStrides(a, shape), BroadcastStrides(b, shape)};
  strides[1].end()[-2] = 0;
  LoopNest loops = LoopNest::Merge(shape, strides, RowMajorOrder(shape.size() - 1), 1);
  if (loops.strides[1].back() != 0) {
    loops.sizes.push_back(1);
    for (Strides& operand : loops.strides) operand.push_back(0);
  }
  return loops;
}

class UnpackedMatMul {
 public:
  UnpackedMatMul(const Machine& machine, BindContext& context, const Shape& shape, BoundTail tail)
      : machine_(machine), tail_(std::move(tail)) {
    const Sizes sizes(context.Input(1), shape);
    const bool along_depth = RunsAlongDepth(machine, context.Input(1), sizes);
    const Layout a = along_depth ? RequireDenseAxis(context, 0, 1) : context.Input(0);
    const Layout b = RequireDenseAxis(context, 1, along_depth ? 2 : 1);
    type_ = a.type;
    kernels_ = machine.simd.find_unpacked_kernels(type_);
    multiply_ = along_depth ? kernels_->along_depth : kernels_->along_columns;
    loops_ = RowLoops(a, b, shape);
    whole_ = {.a = {nullptr, loops_.strides[0].back(), a.strides.back()},
              .b = {nullptr, b.strides.back(), b.strides.end()[-2]},
              .c_stride = sizes.columns,
              .rows = loops_.sizes.back(),
              .depth = sizes.depth,
              .columns = sizes.columns};
    loops_.sizes.pop_back();
    CutBlocks();
  }

  void operator()(const Invocation& invocation) const {
    const int64_t row_blocks = CeilDivide(whole_.rows, block_rows_);
    const int64_t blocks = row_blocks * CeilDivide(whole_.columns, block_columns_);
    const double cycles = 40 + Cycles(block_rows_, block_columns_);
    machine_.ForRanges(ElementCount(loops_.sizes) * blocks, cycles,
                       [&](int64_t begin, int64_t end, int /*thread*/) {
                         for (int64_t task = begin; task < end; ++task) {
                           const int64_t block = task % blocks;
                           RunBlock(invocation, task / blocks, block % row_blocks * block_rows_,
                                    block / row_blocks * block_columns_);
                         }
                       });
  }

 private:
  // A thin product is limited by reading its operands, and a shallow one by writing.
  double Cycles(int64_t rows, int64_t columns) const {
    return machine_.ProductCycles(static_cast<double>(rows + 4) * static_cast<double>(columns + 4) *
                                  static_cast<double>(whole_.depth + 4));
  }

  // Where there are too few products for the threads, they share the longer side.
  void CutBlocks() {
    const int64_t parts = CeilDivide(machine_.ThreadsFor(Cycles(whole_.rows, whole_.columns)),
                                     ElementCount(loops_.sizes));
    const bool tall = whole_.rows >= whole_.columns;
    const int64_t most_columns =
        whole_.depth <= kMaxUnpackedDepth ? kBlockSize / kRowMultiple * 2 : kBlockColumns;
    const int64_t column_blocks =
        std::max(tall ? 1 : parts, CeilDivide(whole_.columns, most_columns));
    block_columns_ = std::min(whole_.columns,
                              RoundUp(CeilDivide(whole_.columns, column_blocks), kColumnMultiple));
    const int64_t rows =
        std::min(kBlockSize / block_columns_, CeilDivide(whole_.rows, tall ? parts : 1));
    block_rows_ = std::min(whole_.rows, RoundUp(rows, kRowMultiple));
  }

  void RunBlock(const Invocation& invocation, int64_t product, int64_t row, int64_t column) const {
    const auto size = static_cast<int64_t>(SizeOf(type_));
    const auto start = [&](size_t input, int64_t offset) {
      return invocation.inputs[input] +
             (OffsetOf(product, loops_.sizes, loops_.strides[input]) + offset) * size;
    };
    UnpackedProduct block = whole_;
    block.a.data = start(0, row * block.a.stride);
    block.b.data = start(1, column * block.b.stride);
    block.rows = std::min(block_rows_, whole_.rows - row);
    block.columns = std::min(block_columns_, whole_.columns - column);
    row += product * whole_.rows;
    block.c = invocation.outputs[0] + (row * block.c_stride + column) * size;
    multiply_(block);
    if (type_ != DataType::kF32) return;
    kernels_->finish(block, tail_.EpilogueAt(invocation, row, column));
    tail_.Finish(invocation, static_cast<float*>(block.c), block.c_stride, row, column, block.rows,
                 block.columns);
  }

  const Machine& machine_;
  BoundTail tail_;
  DataType type_;
  const UnpackedKernels* kernels_;
  void (*multiply_)(const UnpackedProduct& product);
  LoopNest loops_;         // Over the products.
  UnpackedProduct whole_;  // One of them, without its addresses.
  int64_t block_rows_ = 0;
  int64_t block_columns_ = 0;
};

}  // namespace

bool PrefersUnpacked(const Machine& machine, const BindContext& context, const Shape& shape) {
  const Layout b = context.Input(1);
  const Sizes sizes(b, shape);
  return b.type != DataType::kF32 || sizes.depth <= kMaxUnpackedDepth ||
         sizes.rows <= kRowsWorthPacking || sizes.depth * sizes.columns <= kSmallMatrix ||
         RunsAlongDepth(machine, b, sizes);
}

BoundKernel BindUnpackedMatMul(const Machine& machine, BindContext& context, const Shape& shape,
                               BoundTail tail) {
  return UnpackedMatMul(machine, context, shape, std::move(tail));
}

}  // namespace ridgeline::cpu
