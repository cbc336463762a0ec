#include "ops/gather.h"

#include <algorithm>
#include <cstring>

#include "devices/cpu/kernels.h"
#include "devices/cpu/simple_kernel.h"
#include "ops/indexing.h"

namespace ridgeline::cpu {
namespace {

// Copies runs `begin` to `end` of the output. A kBytes of 0 means `run_bytes`.
template <int64_t kBytes>
void GatherRuns(const std::byte* from, std::span<const int64_t> indices, int64_t size,
                int64_t run_bytes, std::byte* to, int64_t begin, int64_t end) {
  const int64_t bytes = kBytes > 0 ? kBytes : run_bytes;
  const auto count = std::ssize(indices);
  for (int64_t outer = begin / count; outer * count < end; ++outer) {
    const int64_t last = std::min(count, end - outer * count);
    for (int64_t i = std::max<int64_t>(0, begin - outer * count); i < last; ++i) {
      const int64_t index = indices[i] < 0 ? indices[i] + size : indices[i];
      std::memcpy(to + (outer * count + i) * bytes, from + (outer * size + index) * bytes, bytes);
    }
  }
}

BoundKernel BindGather(const Machine& machine, const Gather& op, size_t /*input_count*/,
                       BindContext& context) {
  const Layout input = context.RequireOrder(0, RowMajorOrder(context.Input(0).rank()));
  const int64_t count = context.RequireOrder(1, RowMajorOrder(context.Input(1).rank())).size();
  const int64_t axis = NormalizeAxis(op.axis, input.rank());
  const std::span<const int64_t> shape = input.shape;
  const int64_t runs = ElementCount(shape.first(axis)) * count;
  const int64_t bytes =
      ElementCount(shape.subspan(axis + 1)) * static_cast<int64_t>(SizeOf(input.type));
  const auto gather = bytes == 1    ? GatherRuns<1>
                      : bytes == 4  ? GatherRuns<4>
                      : bytes == 8  ? GatherRuns<8>
                      : bytes == 16 ? GatherRuns<16>
                                    : GatherRuns<0>;
  return [=, &machine, size = shape[axis]](const Invocation& invocation) {
    const std::span indices(invocation.Input<int64_t>(1), count);
    for (const int64_t index : indices) NormalizeIndex(index, size);  // Tasks must not throw.
    const double cycles = 2 + static_cast<double>(bytes) / 16;
    machine.ForRanges(runs, cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
      gather(invocation.inputs[0], indices, size, bytes, invocation.outputs[0], begin, end);
    });
  };
}

}  // namespace

std::unique_ptr<Kernel> CompileGather(const Machine& machine, const Node& node) {
  return std::make_unique<SimpleKernel<Gather>>(machine, node, BindGather);
}

}  // namespace ridgeline::cpu
