#pragma once

#include <cstdint>

#include "devices/cpu/prefetch.h"
#include "ops/window.h"

namespace ridgeline::cpu {

// Outputs `first` to `end` of one row of a convolution, for one vector of filters.
struct ThinRow {
  WindowAxis x;
  // The input is dense along the channels, or else along the row.
  int64_t pixel_stride;
  int64_t channel_stride;
  int64_t row_stride;    // Between the window's rows.
  int64_t plane_stride;  // Likewise, in a volume.
  int64_t plane_weights;
  int64_t channels;  // Of one group.
  // Null if the filters are of one group. Otherwise their groups' channels fit one vector, and
  // these are the lanes that they read: [channels][lanes].
  const int32_t* sources;
  int64_t output_stride;

  const float* input;   // The first channel, in the first row that the window covers.
  int64_t window_rows;  // Those inside the image.
  int64_t window_planes;
  int64_t groups;
  int64_t filters;
  const float* weights;  // For each plane, [window_rows][x.kernel][channels][lanes].
  int64_t first;
  int64_t end;
  float* output;            // The first filter of the row's pixel 0.
  PrefetchQueue* upcoming;  // One part of it is issued for each tile.
};

// Every height of tile divides the second, and none is above the first.
inline constexpr int64_t kThinTilePixels = 14;
inline constexpr int64_t kThinPixels = 56;

}  // namespace ridgeline::cpu
