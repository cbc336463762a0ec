// The inner loops of Winograd convolution, on channels-last images.
#pragma once

#include <cstdint>

#include "devices/cpu/simd/simd.h"

namespace ridgeline::cpu {

// A tile along one axis has this many positions, whatever the number of taps.
inline constexpr int64_t kLinePositions = 8;
inline constexpr int64_t kFewestLineTaps = 2;

// The rows, or the columns, of a tile.
struct TileSide {
  bool Holds(int64_t from, int64_t count = 1) const { return from >= first && from + count <= end; }

  // The inputs that lie inside the image. The others read as zero.
  int64_t first;
  int64_t end;
  int64_t outputs;  // How many lie inside.
};

struct TilePlace {
  int64_t input;  // The pixel of the corner, which may be padding.
  int64_t output;
  TileSide rows;
  TileSide columns;
  int64_t slot;  // Where its transformed input lies, as a tile's number in a PositionLayout.
};

// Where the transformed values of some tiles lie. Tiles come in groups of a power of two.
struct PositionLayout {
  int64_t TileOffset(int64_t tile) const {
    const int64_t member = tile & (group_tiles - 1);
    return (tile - member) * tile_stride + member * member_stride;
  }

  int64_t tile_stride;
  int64_t position_stride;
  int64_t row_stride;  // Between the rows of a square's positions, or the runs of a line's input.
  int64_t vector_stride;  // Between vectors of channels. Only a square's input may have gaps.
  int64_t group_tiles = 1;
  int64_t member_stride = 0;
};

// Tiles of the image that a transform reads or writes.
struct TileBlock {
  const TilePlace* places;
  int64_t count;
  int64_t row_step;  // In pixels, between the rows of a tile.
  int64_t column_step;
  int64_t pixel_size;
  int64_t channels;
  PositionLayout layout;
  // A line's input is transformed in strips: each place stands for the tiles of one row, whose
  // windows overlap, and `columns.outputs` is its width. There is a run of strips for each phase of
  // the stride and each plane of the image, and up to a vector after each is overwritten.
  int64_t phases;
  int64_t planes;
  int64_t plane_size;
};

struct WinogradTransforms {
  // From taps[depth][tap][width] to positions[position][depth][width]. The width is whole vectors.
  void (*weights)(const float* taps, int64_t depth, int64_t width, float* positions);
  void (*input)(TileBlock block, const float* image, float* positions);
  // The epilogue's rows are the image's pixels.
  void (*output)(TileBlock block, const float* positions, Epilogue epilogue, float* image);
};

// Compact weights serve tiles of 4 x 4, which have this many rows of as many positions.
inline constexpr int kCompactSide = 6;

// The products of some tiles with one vector of compact filters, at all positions.
struct CompactProduct {
  const float* inputs;  // [group][row][vector of channels][position][tile of the group][channel].
  PositionLayout inputs_layout;
  int64_t tiles;
  int64_t tall_tiles;     // Those that need the last row of positions.
  int64_t narrow_period;  // If not zero, the last of every so many tiles needs no last column.
  const float* weights;   // Those that follow them in memory are prefetched.
  bool mixed;
  int64_t depth;
  float* products;
  PositionLayout products_layout;
  PrefetchQueue* upcoming;  // At least one part is issued for each row of each group.
};

struct WinogradKernels {
  WinogradTransforms squares[2];  // For 3 x 3 taps, and 2 x 2 or 4 x 4 outputs.
  WinogradTransforms lines[kLinePositions - kFewestLineTaps];  // By the number of taps.

  int64_t group_tiles;
  // From taps[depth][3][3][lane] to the same or, mixed, to [kCompactSide][depth][3][lane].
  void (*compact_weights)(const float* taps, int64_t depth, bool mix, float* packed);
  void (*multiply_compact)(const CompactProduct& product);
};

template <int64_t kTarget>
void AddCompactWinogradKernels(WinogradKernels& kernels);

}  // namespace ridgeline::cpu
