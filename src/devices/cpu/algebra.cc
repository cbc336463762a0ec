// Complex numbers and quaternions. Their division and exponential are taken apart.
#include "ops/algebra.h"

#include "base/block_grid.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/simd/algebra.h"
#include "devices/cpu/simple_kernel.h"

namespace ridgeline::cpu {
namespace {

BoundKernel BindAlgebra(const Machine& machine, const Algebra& op, size_t input_count,
                        BindContext& context) {
  Layout out = context.Output(0);
  if (op.kind == Algebra::Kind::kMagnitude) out.shape.push_back(op.dimension);
  const size_t second = input_count - 1;
  std::vector<Strides> strides;
  for (const size_t input : {size_t{0}, second}) {
    const Axes order = RowMajorOrder(context.Input(input).rank());
    strides.push_back(BroadcastStrides(context.RequireOrder(input, order), out.shape));
  }
  strides.push_back(out.strides);
  // Without the parts.
  const BlockGrid grid(LoopNest::Merge(out.shape, strides, RowMajorOrder(out.rank() - 1), 2));
  const auto size = static_cast<int64_t>(SizeOf(out.type));
  const AlgebraKernels kernels = machine.simd.find_algebra_kernels(out.type, op.dimension);
  const AlgebraKernels::Loop loop = op.kind == Algebra::Kind::kMultiply    ? kernels.multiply
                                    : op.kind == Algebra::Kind::kMagnitude ? kernels.magnitude
                                                                           : kernels.conjugate;
  const int64_t count = out.size() / op.dimension;
  const double cycles = static_cast<double>(op.dimension * size) / 16;
  return [&machine, grid, size, loop, second, count, cycles](const Invocation& invocation) {
    machine.ForRanges(count, cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
      grid.ForEachBlockIn(begin, end, [&](const BlockGrid::Block& block) {
        const int64_t starts[] = {grid.Start(block, 0), grid.Start(block, 1), grid.Start(block, 2)};
        for (int64_t row = 0; row < block.rows; ++row) {
          const auto at = [&](size_t i) { return (starts[i] + row * grid.RowStride(i)) * size; };
          loop(invocation.inputs[0] + at(0), grid.ColumnStride(0),
               invocation.inputs[second] + at(1), grid.ColumnStride(1),
               invocation.outputs[0] + at(2), block.columns);
        }
      });
    });
  };
}

}  // namespace

std::unique_ptr<Kernel> CompileAlgebra(const Machine& machine, const Node& node) {
  return std::make_unique<SimpleKernel<Algebra>>(machine, node, BindAlgebra);
}

}  // namespace ridgeline::cpu
