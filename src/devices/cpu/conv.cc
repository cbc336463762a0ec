// Chooses how to convolve.
#include "devices/cpu/conv.h"

#include "base/build_parts.h"
#include "devices/cpu/kernels.h"

namespace ridgeline::cpu {

std::unique_ptr<HeadKernel> CompileConv(const Machine& machine, const Node& node) {
  const Conv& op = *HeadOf(node).As<Conv>();
  const Tensor& weights = node.inputs[1]->fact.constant;
  const std::optional<Shape> shape = node.inputs[1]->fact.KnownShape();
  if (shape && op.groups > 1 && op.groups == (*shape)[0] && (*shape)[1] == 1 &&
      op.window.rank() <= 2) {
    RequireBuilt(BuildPart::kKernel, "depthwise_conv");
    if constexpr (HasKernel("depthwise_conv")) return CompileDepthwiseConv(machine, op, weights);
  }
  if (!weights.defined() || weights.size() == 0) return CompileDirectConv(machine, op, weights);
  if constexpr (HasSpeedup("winograd")) {
    if (auto kernel = CompileWinogradConv(machine, op, weights, node.inputs[0]->fact))
      return kernel;
  }
  if constexpr (HasSpeedup("thin_conv")) {
    if (IsThin(machine.simd, op, weights.shape())) return CompileThinConv(machine, op, weights);
  }
  return CompileDirectConv(machine, op, weights);
}

}  // namespace ridgeline::cpu
