#include "devices/cpu/elementwise.h"

#include <algorithm>

#include "devices/cpu/kernels.h"
#include "ops/elementwise.h"

namespace ridgeline::cpu {
namespace {

Layout BroadcastTo(const Layout& layout, const Shape& shape) {
  return {layout.type, shape, BroadcastStrides(layout, shape)};
}

std::vector<Strides> StridesOf(const std::vector<Layout>& inputs, const Layout& output) {
  std::vector<Strides> strides;
  strides.reserve(inputs.size() + 1);
  for (const Layout& input : inputs) strides.push_back(input.strides);
  strides.push_back(output.strides);
  return strides;
}

// The elements that a layout really holds, leaving out those that it repeats.
int64_t DistinctElements(const Layout& layout) {
  int64_t count = 1;
  for (size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] != 0) count *= layout.shape[axis];
  }
  return count;
}

class ElementwiseKernel final : public Kernel {
 public:
  ElementwiseKernel(const Machine& machine, const Node& node)
      : machine_(machine),
        program_(node.op->As<Elementwise>()->expression, machine.simd),
        input_count_(node.inputs.size()) {}

  std::string Name() const override { return "elementwise"; }
  bool SharesBindings() const override { return true; }

  // The output takes the memory order of the largest input.
  BoundKernel Bind(BindContext& context) const override {
    const Shape shape = context.Output(0).shape;
    std::vector<Layout> inputs;
    inputs.reserve(input_count_);
    for (size_t i = 0; i < input_count_; ++i)
      inputs.push_back(BroadcastTo(context.Input(i), shape));
    const Axes order = MemoryOrder(*std::ranges::max_element(inputs, {}, DistinctElements));
    context.SetOutputOrder(0, order);
    for (size_t i = 0; i < input_count_; ++i) {
      inputs[i] = RequireDenseOrRepeated(context, i, shape, order);
      if (IsDenseIn(inputs[i], order)) context.Bands().ReadByRows(i);
    }
    machine_.OfferBands(context, ElementCount(shape), program_.CyclesPerElement());
    return [bound = BoundElementwise(machine_, program_, inputs, context.Output(0))](
               const Invocation& invocation) {
      bound.Run(invocation.inputs, invocation.outputs[0], invocation.band);
    };
  }

 private:
  const Machine& machine_;
  BlockProgram program_;
  size_t input_count_;
};

}  // namespace

Layout RequireDenseOrRepeated(BindContext& context, size_t index, const Shape& shape,
                              const Axes& order) {
  const Layout input = context.Input(index);
  Layout broadcast = BroadcastTo(input, shape);
  const auto inner =
      std::find_if(order.rbegin(), order.rend(), [&](int64_t axis) { return shape[axis] > 1; });
  if (inner == order.rend() || broadcast.strides[*inner] == 0 || broadcast.strides[*inner] == 1) {
    return broadcast;
  }
  const auto added = static_cast<int64_t>(shape.size() - input.rank());
  Axes own_order;
  for (const int64_t axis : order) {
    if (axis >= added) own_order.push_back(axis - added);
  }
  return BroadcastTo(context.RequireOrder(index, own_order), shape);
}

BoundElementwise::BoundElementwise(const Machine& machine, const BlockProgram& program,
                                   const std::vector<Layout>& inputs, const Layout& output)
    : machine_(machine),
      program_(program),
      grid_(LoopNest::Merge(output.shape, StridesOf(inputs, output), MemoryOrder(output), 2)) {
  element_sizes_.reserve(inputs.size() + 1);
  for (const Layout& input : inputs) {
    element_sizes_.push_back(static_cast<int64_t>(SizeOf(input.type)));
  }
  element_sizes_.push_back(static_cast<int64_t>(SizeOf(output.type)));
}

void BoundElementwise::Run(const std::byte* const* inputs, std::byte* output,
                           const Band* band) const {
  const size_t count = element_sizes_.size() - 1;
  const auto run = [&](const BlockGrid::Block& block) {
    BlockOperand operands[BlockProgram::kMaxInputs];
    for (int64_t sheet = 0; sheet < block.sheets; ++sheet) {
      const auto offset = [&](size_t i) {
        return (grid_.Start(block, i) + sheet * grid_.SheetStride(block, i)) * element_sizes_[i];
      };
      for (size_t i = 0; i < count; ++i) {
        operands[i] = {inputs[i] + offset(i), grid_.RowStride(block, i), grid_.ColumnStride(i)};
      }
      program_.Run(operands, output + offset(count), grid_.RowStride(block, count), block.rows,
                   block.columns);
    }
  };
  if (band != nullptr) return grid_.ForEachBlockIn(band->begin, band->end, run);
  const double cycles = static_cast<double>(grid_.block_size()) * program_.CyclesPerElement();
  machine_.ForRanges(grid_.count(), cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
    for (int64_t index = begin; index < end; ++index) run(grid_.At(index).Tallest());
  });
}

std::unique_ptr<Kernel> CompileElementwise(const Machine& machine, const Node& node) {
  return std::make_unique<ElementwiseKernel>(machine, node);
}

}  // namespace ridgeline::cpu
