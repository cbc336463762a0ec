// Source for the taps of a sliding window.
#pragma once

#include "devices/gpu/kernels.h"
#include "ops/transposed_conv.h"
#include "ops/window.h"

namespace ridgeline::gpu {

// Opens a loop for each spatial axis, over the taps that lie inside the input.
struct TapLoops {
  // `at` has the coordinates of the output.
  TapLoops(KernelSource& code, const Window& window, const Shape& input,
           const std::vector<std::string>& at);

  std::vector<std::string> taps;
  std::vector<std::string> pixel;  // Of the input.
};

// Adds up patches[batch, spatial..., taps * filters], which is row-major.
BoundKernel BindPatchSums(const Target& target, const TransposedConv& op, const Operand& patches,
                          const Sink& sink);

}  // namespace ridgeline::gpu
