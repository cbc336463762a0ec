#include "ops/softmax.h"

#include <type_traits>

#include "devices/cpu/kernels.h"
#include "devices/cpu/sections.h"
#include "devices/cpu/simple_kernel.h"
#include "ops/indexing.h"

namespace ridgeline::cpu {
namespace {

// Rows of up to this many elements are faster to transpose than to combine across the lanes.
constexpr int64_t kShortRow = 24;
// Columns are summed one element after another, which rounds too much beyond this.
constexpr int64_t kMaxColumnLength = 1024;

template <class CoreOp>
BoundKernel BindSoftmax(const Machine& machine, const CoreOp& op, size_t /*input_count*/,
                        BindContext& context) {
  constexpr bool kLogarithm = std::is_same_v<CoreOp, LogSoftmax>;
  const Layout input = context.Input(0);
  Shape kept = input.shape;
  kept[NormalizeAxis(op.axis, input.rank())] = 1;
  Axes order = MemoryOrder(input);
  Sections sections(input, kept, order);
  if (sections.inner < machine.simd.lanes / 2 || sections.reduced > kMaxColumnLength) {
    order = OrderWithReducedInnermost(input, kept);
    sections = Sections(input, kept, order);
  }
  context.RequireOrder(0, order);
  context.SetOutputOrder(0, order);
  const int64_t length = sections.reduced;
  if (sections.inner > 1) {
    return [&machine, sections, length](const Invocation& invocation) {
      sections.ForEachStrip(machine, 1, [&](int64_t outer, int64_t column, int64_t columns) {
        const int64_t start = outer * length * sections.inner + column;
        machine.simd.softmax_columns(invocation.Input<float>(0) + start,
                                     invocation.Output<float>() + start, sections.inner, length,
                                     columns, kLogarithm);
      });
    };
  }
  const double cycles = 10 + static_cast<double>(length);
  machine.OfferBands(context, sections.outer, cycles).ReadByRows(0);
  return [&machine, sections, length, cycles](const Invocation& invocation) {
    const Simd& simd = machine.simd;
    machine.ForRows(invocation, sections.outer, cycles,
                    [&](int64_t begin, int64_t end, int /*thread*/) {
                      if (length > kShortRow) {
                        return simd.softmax_rows(invocation.Input<float>(0) + begin * length,
                                                 invocation.Output<float>() + begin * length,
                                                 end - begin, length, kLogarithm);
                      }
                      sections.ForEachTile(
                          simd, invocation.inputs[0], begin, end,
                          [&](int64_t row, int64_t rows, std::byte* tile) {
                            auto* values = reinterpret_cast<float*>(tile);
                            simd.softmax_columns(values, values, rows, length, rows, kLogarithm);
                            simd.transpose(sizeof(float), tile, rows,
                                           invocation.outputs[0] + row * length * sizeof(float),
                                           length, length, rows);
                          });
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
