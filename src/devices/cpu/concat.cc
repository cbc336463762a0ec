#include "ops/concat.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "devices/cpu/kernels.h"
#include "devices/cpu/simple_kernel.h"
#include "ops/indexing.h"

namespace ridgeline::cpu {
namespace {

constexpr int64_t kBlockElements = 4096;

struct Part {
  StridedCopy copy;
  int64_t offset;  // In the output, in bytes.
  int64_t row_size;
};

void CopyRows(const Invocation& invocation, const std::vector<Part>& parts, int64_t begin,
              int64_t end) {
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto& [copy, offset, row_size] = parts[i];
    copy.RunElements(invocation.inputs[i], invocation.outputs[0] + offset, begin * row_size,
                     end * row_size);
  }
}

// The output takes the memory order of the largest input.
BoundKernel BindConcat(const Machine& machine, const Concat& op, size_t input_count,
                       BindContext& context) {
  std::vector<Layout> inputs;
  for (size_t i = 0; i < input_count; ++i) inputs.push_back(context.Input(i));
  const Axes order = MemoryOrder(*std::ranges::max_element(inputs, {}, &Layout::size));
  context.SetOutputOrder(0, order);
  const Layout output = context.Output(0);
  const int64_t axis = NormalizeAxis(op.axis, output.rank());
  const int64_t rows = output.size() / (output.shape[axis] * output.strides[axis]);
  std::vector<Part> parts;
  int64_t offset = 0;
  bool all_dense = true;
  for (const Layout& input : inputs) {
    all_dense &= IsDenseIn(input, order);
    context.Bands().ReadByRows(parts.size());
    parts.push_back(
        {StridedCopy(input, {input.type, input.shape, output.strides}, machine.simd.transpose),
         offset, input.size() / rows});
    offset += input.shape[axis] * output.strides[axis] * static_cast<int64_t>(SizeOf(input.type));
  }
  // A row is one index of the axes that lie outside the joined one.
  const int64_t row_size = output.size() / rows;
  const double row_cycles = static_cast<double>(row_size) / 4;
  if (all_dense) machine.OfferBands(context, rows, row_cycles);
  // Short rows are copied a few at a time from all the parts, so that each line is fetched once.
  const bool by_rows = all_dense && row_size <= kBlockElements;
  return [=, &machine, parts = std::move(parts)](const Invocation& invocation) {
    if (!by_rows && invocation.band == nullptr) {
      for (size_t i = 0; i < parts.size(); ++i) {
        machine.Copy(parts[i].copy, invocation.inputs[i], invocation.outputs[0] + parts[i].offset);
      }
      return;
    }
    const int64_t step = CeilDivide(kBlockElements, row_size);
    machine.ForRows(invocation, rows, row_cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
      for (; begin < end; begin += step)
        CopyRows(invocation, parts, begin, std::min(end, begin + step));
    });
  };
}

}  // namespace

std::unique_ptr<Kernel> CompileConcat(const Machine& machine, const Node& node) {
  return std::make_unique<SimpleKernel<Concat>>(machine, node, BindConcat);
}

}  // namespace ridgeline::cpu
