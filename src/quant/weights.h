#pragma once

#include "quant/scheme.h"

namespace ridgeline::quant {

// A layer's weights, with its gain and its input's steps folded in.
struct QuantizedWeights {
  Tensor integers;
  Channelwise unit;    // What 1 stands for, in the sums of each channel.
  Channelwise offset;  // The layer's, corrected for the mean error of the rounding.
};

// `input` is the step of the layer's input. No unit is under `least_unit`.
QuantizedWeights QuantizeWeights(const Scheme& scheme, size_t layer, const Channelwise& input,
                                 const Channelwise& least_unit);

}  // namespace ridgeline::quant
