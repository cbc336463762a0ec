#include "ops/pad.h"

#include "devices/cpu/bound_facts.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/padded_copy.h"
#include "devices/cpu/simple_kernel.h"
#include "ops/dense_padding.h"

namespace ridgeline::cpu {
namespace {

BoundKernel BindPad(const Machine& machine, const Pad& op, size_t input_count,
                    BindContext& context) {
  const Layout input = context.Input(Pad::kX);
  const Axes order = MemoryOrder(input);
  context.SetOutputOrder(0, order);
  const BoundFacts facts(context, op, input_count);
  const Pad::Amounts pads = Pad::Resolve(facts.get()).value();
  const Shape begin = KnownValues(pads.begin).value();
  if (op.mode != Pad::Mode::kConstant) {
    context.RequireOrder(Pad::kX, order);
    const DensePadding padding(op.mode, Layout::RowMajor(input.type, Permute(input.shape, order)),
                               Permute(begin, order),
                               Permute(KnownValues(pads.end).value(), order));
    return [padding](const Invocation& invocation) {
      padding.Run(invocation.inputs[Pad::kX], invocation.inputs[Pad::kFill], invocation.outputs[0]);
    };
  }
  return
      [copy = PaddedCopy(machine, input, context.Output(0), begin)](const Invocation& invocation) {
        copy.Run(invocation.inputs[Pad::kX], invocation.inputs[Pad::kFill], invocation.outputs[0]);
      };
}

}  // namespace

std::unique_ptr<Kernel> CompilePad(const Machine& machine, const Node& node) {
  return std::make_unique<SimpleKernel<Pad>>(machine, node, BindPad);
}

}  // namespace ridgeline::cpu
