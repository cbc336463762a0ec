// Matrix products without packing: those too thin or too small to repay it, and all but float32.
#pragma once

#include "devices/cpu/machine.h"
#include "devices/cpu/tail.h"

namespace ridgeline::cpu {

// With no more depth than this, even a constant `b` is better left as it is.
inline constexpr int64_t kMaxUnpackedDepth = 8;

// Whether the product of inputs 0 and 1, which has `shape`, is faster if input 1 is not packed.
bool PrefersUnpacked(const Machine& machine, const BindContext& context, const Shape& shape);

// As HeadKernel::Bind, for elements of 4 or 8 bytes. Only float32 may have a tail.
BoundKernel BindUnpackedMatMul(const Machine& machine, BindContext& context, const Shape& shape,
                               BoundTail tail);

}  // namespace ridgeline::cpu
