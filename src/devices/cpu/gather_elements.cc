#include <atomic>
#include <cstring>
#include <utility>

#include "devices/cpu/kernels.h"
#include "devices/cpu/simple_kernel.h"
#include "ops/gather_at.h"
#include "ops/indexing.h"

namespace ridgeline::cpu {
namespace {

enum Operand : uint8_t { kX, kIndices, kOutput };

// The axis that the indices count along.
struct Axis {
  int64_t size;
  int64_t stride;
};

// Stops at an index that is out of range, and returns its address.
template <int64_t kBytes>
const int64_t* GatherBlock(const Invocation& invocation, const BlockGrid& grid,
                           const BlockGrid::Block block, const Axis axis) {
  const int64_t step = grid.ColumnStride(kX) * kBytes;
  const int64_t index_step = grid.ColumnStride(kIndices);
  const int64_t starts[] = {grid.Start(block, kX), grid.Start(block, kIndices),
                            grid.Start(block, kOutput)};
  for (int64_t sheet = 0; sheet < block.sheets; ++sheet) {
    for (int64_t row = 0; row < block.rows; ++row) {
      const auto start = [&](Operand operand) {
        return starts[operand] + sheet * grid.SheetStride(block, operand) +
               row * grid.RowStride(operand);
      };
      const std::byte* from = invocation.inputs[kX] + start(kX) * kBytes;
      const int64_t* index = invocation.Input<int64_t>(kIndices) + start(kIndices);
      std::byte* to = invocation.outputs[0] + start(kOutput) * kBytes;
#pragma GCC unroll 4
      for (int64_t i = 0; i < block.columns; ++i, from += step, index += index_step) {
        int64_t place = *index;
        if (static_cast<uint64_t>(place) >= static_cast<uint64_t>(axis.size)) [[unlikely]] {
          if (place >= 0 || place < -axis.size) return index;
          place += axis.size;
        }
        std::memcpy(to + i * kBytes, from + place * (axis.stride * kBytes), kBytes);
      }
    }
  }
  return nullptr;
}

// Both inputs are read in place, so indices that are broadcast take no memory.
BoundKernel BindGatherElements(const Machine& machine, const GatherAt& op, size_t /*input_count*/,
                               BindContext& context) {
  Layout x = context.Input(kX);
  const Layout output = context.Output(0);
  const int64_t place = NormalizeAxis(op.addressing.axis, x.rank());
  const Axis axis{x.shape[place], std::exchange(x.strides[place], 0)};
  const size_t size = SizeOf(x.type);
  const auto gather = size == 1   ? GatherBlock<1>
                      : size == 2 ? GatherBlock<2>
                      : size == 4 ? GatherBlock<4>
                                  : GatherBlock<8>;
  const BlockGrid grid(LoopNest::Merge(output.shape,
                                       {x.strides, context.Input(kIndices).strides, output.strides},
                                       RowMajorOrder(x.rank()), 2));
  return [&machine, grid, axis, gather](const Invocation& invocation) {
    std::atomic<const int64_t*> bad = nullptr;  // Tasks must not throw.
    machine.ForRanges(grid.count(), 2 * static_cast<double>(grid.block_size()),
                      [&](int64_t begin, int64_t end, int /*thread*/) {
                        for (int64_t block = begin; block < end; ++block) {
                          if (const int64_t* index = gather(invocation, grid, grid.At(block), axis))
                            bad = index;
                        }
                      });
    if (bad != nullptr) NormalizeIndex(*bad, axis.size);
  };
}

}  // namespace

std::unique_ptr<Kernel> CompileGatherElements(const Machine& machine, const Node& node) {
  return std::make_unique<SimpleKernel<GatherAt>>(machine, node, BindGatherElements);
}

}  // namespace ridgeline::cpu
