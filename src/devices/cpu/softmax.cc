#include "ops/softmax.h"

#include <algorithm>

#include "devices/cpu/kernels.h"
#include "devices/cpu/simple_kernel.h"
#include "ops/indexing.h"

namespace ridgeline::cpu {
namespace {

template <class CoreOp>
BoundKernel BindSoftmax(const Machine& machine, const CoreOp& op, size_t /*input_count*/,
                        BindContext& context) {
  const Layout input = context.Input(0);
  const int64_t axis = NormalizeAxis(op.axis, input.rank());
  Axes order = MemoryOrder(input);
  std::erase(order, axis);
  order.push_back(axis);
  context.RequireOrder(0, order);
  context.SetOutputOrder(0, order);
  const int64_t columns = input.shape[axis];
  const int64_t rows = input.size() / columns;
  const double cycles = 60 + static_cast<double>(columns);
  machine.OfferBands(context, rows, cycles).ReadByRows(0);
  return [&machine, columns, rows, cycles](const Invocation& invocation) {
    machine.ForRows(invocation, rows, cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
      for (int64_t start = begin * columns; start < end * columns; start += columns) {
        float* out = invocation.Output<float>() + start;
        const float* in = invocation.Input<float>(0) + start;
        if constexpr (std::is_same_v<CoreOp, LogSoftmax>) {
          machine.simd.log_softmax_row(in, out, columns);
        } else {
          machine.simd.scale_row(out, out, columns,
                                 1 / machine.simd.exponentiate_row(in, out, columns));
        }
      }
    });
  };
}

}  // namespace

std::unique_ptr<Kernel> CompileSoftmax(const Machine& machine, const Node& node) {
  return std::make_unique<SimpleKernel<Softmax>>(machine, node, BindSoftmax<Softmax>);
}

std::unique_ptr<Kernel> CompileLogSoftmax(const Machine& machine, const Node& node) {
  return std::make_unique<SimpleKernel<LogSoftmax>>(machine, node, BindSoftmax<LogSoftmax>);
}

}  // namespace ridgeline::cpu
