#pragma once

#include <cstdint>

#include "ops/transposed_conv.h"

namespace ridgeline::cpu {

// The patches of some input rows of one image of a transposed convolution.
struct Patches {
  TransposedConv::Axis y;
  TransposedConv::Axis x;
  int64_t width;  // Of the input.
  int64_t output_width;
  int64_t filters;
  int64_t stride;     // Between patches, which are [y.kernel][x.kernel][filters].
  const float* data;  // That of the first pixel of `first_row`.
  int64_t first_row;
  int64_t end_row;
};

}  // namespace ridgeline::cpu
