// The ways to convolve. All read and write channels-last.
#pragma once

#include <memory>

#include "devices/cpu/machine.h"
#include "devices/cpu/packing.h"
#include "devices/cpu/tail.h"
#include "ops/conv.h"

namespace ridgeline::cpu {

class ConvKernel : public HeadKernel {
 public:
  ConvKernel(const Machine& machine, Conv op) : machine_(machine), op_(std::move(op)) {}

  bool Reads(size_t input) const override { return input != 1 || !packed_.data; }
  Arrangement Arrange(const BindContext& /*context*/, size_t rank) const override {
    return {OrderWithInnermost(rank, 1)};
  }

 protected:
  const Machine& machine_;
  Conv op_;
  PackedWeights packed_;  // Empty if the weights are not constant.
};

// The neighbouring input values that a window reads at a stretch.
int64_t DenseRunLength(const Conv& op, const Shape& weights);

// Any convolution, as a contraction that reads the image through a table of offsets. `weights` is
// undefined if they are not constant.
std::unique_ptr<HeadKernel> CompileDirectConv(const Machine& machine, const Conv& op,
                                              const Tensor& weights);

// Whether a thin convolution beats a direct one, for constant weights of this shape.
bool IsThin(const Simd& simd, const Conv& op, const Shape& weights);
std::unique_ptr<HeadKernel> CompileThinConv(const Machine& machine, const Conv& op,
                                            const Tensor& weights);

// One filter for each channel, on one or two spatial axes.
std::unique_ptr<HeadKernel> CompileDepthwiseConv(const Machine& machine, const Conv& op,
                                                 const Tensor& weights);

// Returns null where a direct convolution is the only way, or the faster one. `image` is input 0.
std::unique_ptr<HeadKernel> CompileWinogradConv(const Machine& machine, const Conv& op,
                                                const Tensor& weights, const Fact& image);

}  // namespace ridgeline::cpu
