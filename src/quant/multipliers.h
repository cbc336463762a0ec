#pragma once

#include "passes/channelwise.h"

namespace ridgeline::quant {

// x * ratio + other * other_ratio + bias, in steps of the result.
struct RealRescale {
  Channelwise ratio;
  double bound;  // Of the size of x.
  Channelwise other_ratio;
  Channelwise bias;
};

// The parameters of the Rescale that rounds this to the nearest. Multipliers have at most 15
// significant bits, and the sum cannot overflow.
Tensor RescaleParameters(const RealRescale& real);

}  // namespace ridgeline::quant
