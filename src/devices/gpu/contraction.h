// The one tiled product, for matmul and convolution, of floats or integers.
#pragma once

#include <optional>

#include "devices/gpu/kernels.h"
#include "ops/conv.h"

namespace ridgeline::gpu {

// The second operand is [matrix][panel][depth][column], with zeros past the last column. Only the
// columns need be adjacent.
inline constexpr int64_t kPanelColumns = 32;

struct Contraction {
  Operand x;
  std::optional<Operand> x_zero;  // Subtracted from each element.
  Operand packed;                 // Its type is that of the sums.
  const Conv* conv;  // If null, a matmul. The depth is taps, and channels within those.
  Shape matrices;    // For a matmul: the second operand's axes before its last two.
};

BoundKernel BindContraction(const Target& target, const Contraction& product, const Sink& sink);

}  // namespace ridgeline::gpu
