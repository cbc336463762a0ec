#include "ops/pool.h"

#include <utility>
#include <vector>

#include "base/type_dispatch.h"
#include "devices/cpu/image_windows.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/simd/integer.h"
#include "devices/cpu/simple_kernel.h"

namespace ridgeline::cpu {
namespace {

template <class T = float>
std::vector<T> Divisors(const Pool& op, const WindowAxis& axis) {
  std::vector<T> divisors(axis.output);
  for (int64_t position = 0; position < axis.output; ++position) {
    divisors[position] = static_cast<T>(op.Divisor(axis, position));
  }
  return divisors;
}

struct Pass {
  Pass(const Pool& op, const ImageWindows& windows)
      : windows(windows),
        largest(op.kind == Pool::Kind::kMax),
        rows(Divisors(op, windows.y)),
        columns(Divisors(op, windows.x)) {}

  void Run(const Machine& machine, const Invocation& invocation, const float* in,
           float* out) const {
    windows.ForEachRow(
        machine, invocation, in, out, [&](const WindowRow& row, int64_t index, TapRange) {
          largest
              ? machine.simd.max_pool_row(row)
              : machine.simd.average_pool_row(row, rows[index % windows.y.output], columns.data());
        });
  }

  ImageWindows windows;
  bool largest;
  std::vector<float> rows;
  std::vector<float> columns;
  Scratch<float> result;  // Unless it is the last pass.
};

// Whether a pass along the rows and one down the columns read less than a pass over both.
bool IsFasterInTwo(const ImageWindows& windows) {
  constexpr double kTapsWorthAPass = 6;
  const auto height = static_cast<double>(windows.y.kernel);
  const auto width = static_cast<double>(windows.x.kernel);
  const double rows = static_cast<double>(windows.y.input) / static_cast<double>(windows.y.output);
  return (width + kTapsWorthAPass) * rows + height < width * height && windows.y.input > 0;
}

// Pooling is separable: one pass for the last one or two axes, then one for each earlier axis, in
// which everything that lies inside that axis counts as channels.
BoundKernel BindPool(const Machine& machine, const Pool& op, size_t /*input_count*/,
                     BindContext& context) {
  ImageWindows windows(context, op.window);
  context.SetOutputOrder(0, OrderWithInnermost(op.window.rank() + 2, 1));
  const Shape shape = context.Input(0).shape;
  const bool splits = IsFasterInTwo(windows);
  if (splits) windows.batch *= std::exchange(windows.y, {}).input;
  std::vector<Pass> passes = {{op, windows}};
  for (int64_t axis = std::ssize(op.window.kernel) - (splits ? 2 : 3); axis >= 0; --axis) {
    windows.channels *= windows.y.output * windows.x.output;
    passes.back().result = {context, windows.batch * windows.channels};
    windows.batch = shape[0] * ElementCount(std::span(shape).subspan(2, axis));
    windows.y = op.window.Resolve(axis, shape[axis + 2]);
    windows.x = {};
    passes.emplace_back(op, windows);
  }
  if (passes.size() == 1) windows.OfferBands(machine, context);
  return [&machine, passes = std::move(passes)](const Invocation& invocation) {
    const auto* in = invocation.Input<float>(0);
    for (const Pass& pass : passes) {
      float* out =
          &pass == &passes.back() ? invocation.Output<float>() : pass.result.In(invocation);
      pass.Run(machine, invocation, in, out);
      in = out;
    }
  };
}

// In one pass, on one or two axes. The windows count bytes as channels.
BoundKernel BindIntegerPool(const Machine& machine, const Pool& op, size_t /*input_count*/,
                            BindContext& context) {
  ImageWindows windows(context, op.window);
  context.SetOutputOrder(0, OrderWithInnermost(op.window.rank() + 2, 1));
  const DataType type = context.Input(0).type;
  windows.channels *= static_cast<int64_t>(SizeOf(type));
  windows.element_size = 1;
  windows.OfferBands(machine, context);
  return [&machine, windows, type, rows = Divisors<int64_t>(op, windows.y),
          columns = Divisors<int64_t>(op, windows.x)](const Invocation& invocation) {
    windows.ForEachRow(machine, invocation, invocation.inputs[0], invocation.outputs[0],
                       [&](const WindowRowOf<std::byte>& row, int64_t index, TapRange) {
                         machine.simd.integer->pool_row(type, row, rows[index % windows.y.output],
                                                        columns.data());
                       });
  };
}

}  // namespace

std::unique_ptr<Kernel> CompilePool(const Machine& machine, const Node& node) {
  const DataType type = node.inputs[0]->fact.type;
  if (!IsFloat(type) && node.op->As<Pool>()->window.rank() <= 2) {
    RequireBuilt(BuildPart::kKernel, "integer_pool");
    if constexpr (HasKernel("integer_pool"))
      return std::make_unique<SimpleKernel<Pool>>(machine, node, BindIntegerPool);
  }
  if (type != DataType::kF32) return CompileSlicedPlain(machine, node);
  return std::make_unique<SimpleKernel<Pool>>(machine, node, BindPool);
}

}  // namespace ridgeline::cpu
