#pragma once

#include <algorithm>
#include <cstdint>

#include "ops/transposed_conv.h"

namespace ridgeline::cpu {

// The patches that reach one output, along one axis.
struct PatchRun {
  int64_t offset;  // Of the first one's tap, from the patch of input `first`.
  int64_t count;
};

// The patches of inputs `first` to `end` of one axis.
struct PatchAxis {
  PatchRun Reaching(int64_t output) const {
    const int64_t position = output + axis.begin;
    const int64_t earliest =
        std::max(position - axis.kernel + axis.stride, int64_t{0}) / axis.stride;
    const int64_t input = std::max(first, earliest);
    const int64_t count = std::min(end, position / axis.stride + 1) - input;
    if (count <= 0) return {0, 0};
    return {(input - first) * patch_stride + (position - input * axis.stride) * tap_stride, count};
  }
  // From one patch's tap to the next one's.
  int64_t step() const { return patch_stride - axis.stride * tap_stride; }

  TransposedConv::Axis axis;
  int64_t patch_stride;
  int64_t tap_stride;
  int64_t first;
  int64_t end;
};

// The patches of some input rows of one image of a transposed convolution. Each is
// [y.kernel][x.kernel][filters], and a vector may be read past its end.
struct Patches {
  PatchAxis y;
  PatchAxis x;
  int64_t output_width;
  int64_t filters;
  const PatchRun* columns;  // x.Reaching for each output.
  const float* data;
};

}  // namespace ridgeline::cpu
