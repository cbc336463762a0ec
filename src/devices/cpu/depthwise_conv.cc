#include <utility>

#include "devices/cpu/conv.h"
#include "devices/cpu/image_windows.h"
#include "devices/cpu/packing.h"

namespace ridgeline::cpu {
namespace {

class DepthwiseConv final : public ConvKernel {
 public:
  // The packed weights are [taps][channels rounded up to whole vectors].
  DepthwiseConv(const Machine& machine, const Conv& op, const Tensor& weights)
      : ConvKernel(machine, op), padded_channels_(RoundUp(op.groups, machine.simd.lanes)) {
    Shape padded = weights.shape();
    padded[0] = padded_channels_;
    const Layout layout{DataType::kF32, weights.shape(),
                        DenseStrides(padded, OrderWithInnermost(padded.size(), 0))};
    const std::shared_ptr<float> packed = AllocateWeights(machine, ElementCount(padded));
    machine.Copy(StridedCopy(weights.layout(), layout), weights.raw_data(), packed.get());
    packed_.data = packed;
  }

  std::string Name() const override { return "depthwise conv"; }

  BoundKernel Bind(BindContext& context, const Shape& /*shape*/, BoundTail tail) const override {
    const ImageWindows windows(context, op_.window);
    windows.OfferBands(machine_, context);
    return [this, windows, tail = std::move(tail)](const Invocation& invocation) {
      windows.ForEachRow(
          machine_, invocation, invocation.Input<float>(0), invocation.Output<float>(),
          [&](const WindowRow& row, int64_t index, const TapRange& taps) {
            const int64_t pixel = index * row.x.output;
            const float* weights =
                packed_.data.get() + taps.first * row.x.kernel * padded_channels_;
            machine_.simd.depthwise_row(row, weights, tail.EpilogueAt(invocation, pixel, 0));
            tail.Finish(invocation, row.output, row.channels, pixel, 0, row.x.output, row.channels);
          });
    };
  }

 private:
  int64_t padded_channels_;
};

}  // namespace

std::unique_ptr<HeadKernel> CompileDepthwiseConv(const Machine& machine, const Conv& op,
                                                 const Tensor& weights) {
  return std::make_unique<DepthwiseConv>(machine, op, weights);
}

}  // namespace ridgeline::cpu
