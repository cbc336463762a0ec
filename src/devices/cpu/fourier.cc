// The plain transform, with its tables made once and its signals shared among the threads.
#include "devices/cpu/kernels.h"
#include "devices/cpu/simple_kernel.h"
#include "ops/fourier_plan.h"

namespace ridgeline::cpu {
namespace {

BoundKernel BindFourier(const Machine& machine, const Fourier& op, size_t input_count,
                        BindContext& context) {
  const Layout x =
      context.RequireOrder(Fourier::kX, RowMajorOrder(context.Input(Fourier::kX).rank()));
  FourierPlan plan(
      op, x, context.Output(0), context.Parameters(Fourier::kAxis),
      input_count > Fourier::kLength ? &context.Parameters(Fourier::kLength) : nullptr);
  const auto cycles = static_cast<double>(3 * plan.fft.size() * std::ssize(plan.fft.radices));
  const Scratch<Fft::Complex> work(context, 2 * plan.fft.size(), machine.pool.threads());
  return [&machine, plan = std::move(plan), cycles, work](const Invocation& invocation) {
    machine.ForRanges(plan.count, cycles, [&](int64_t begin, int64_t end, int thread) {
      plan.Run(invocation.inputs[0], invocation.outputs[0], begin, end,
               work.In(invocation, thread));
    });
  };
}

}  // namespace

std::unique_ptr<Kernel> CompileFourier(const Machine& machine, const Node& node) {
  return std::make_unique<SimpleKernel<Fourier>>(machine, node, BindFourier);
}

}  // namespace ridgeline::cpu
