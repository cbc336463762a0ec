#pragma once

#include <algorithm>
#include <cstdint>

#include "devices/cpu/simd/simd.h"

namespace ridgeline::cpu {

// Output rows that share their reading of the input, where the registers allow.
inline constexpr int64_t kDepthwiseRows = 2;

// The first channel of the vector that serves `channel`, a multiple of `lanes`. The last vector
// overlaps the one before, so that it needs no mask.
inline int64_t DepthwiseStart(int64_t channel, int64_t channels, int64_t lanes) {
  return std::max<int64_t>(std::min(channel, channels - lanes), 0);
}

// Up to that many output rows of a depthwise convolution of one channels-last image. The addresses,
// and the epilogue's, are those of its row 0.
struct DepthwiseRows {
  const float* input;
  const float* weights;  // [vectors][y.kernel][x.kernel][lanes].
  float* output;
  WindowAxis y;
  WindowAxis x;
  int64_t channels;
  int64_t begin;
  int64_t end;
  Epilogue epilogue;
  bool prefetches;  // For an input that comes from memory, in more streams than processors follow.
};

}  // namespace ridgeline::cpu
