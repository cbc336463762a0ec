// How Winograd convolution cuts an image into tiles.
//
// A square tile is transformed along both axes of a 3 x 3 window. A line is transformed along one
// axis of any window, and gives one column of outputs. The window's extent across the line joins
// the channels in the depth of the products. So do the phases of a stride: 7 taps with stride 2 are
// 4 taps on the even rows and 4, the last of them zero, on the odd ones.
//
// Neighbouring lines overlap, so their input is transformed once, in strips.
//
// With a dilation, a tile's pixels lie that far apart, and that many tiles interleave.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "devices/cpu/simd/winograd.h"
#include "ops/window.h"

namespace ridgeline::cpu {

struct TileScheme {
  // Each gives nothing if the window does not allow it.
  static std::optional<TileScheme> Square(const Window& window, int64_t size);
  static std::optional<TileScheme> Line(const Window& window, int64_t channels);

  bool square() const { return width > 1; }
  int64_t side() const { return height + taps - 1; }
  int64_t positions() const { return square() ? side() * side() : side(); }
  // Of the product at each position.
  int64_t Depth(int64_t channels) const { return phases * columns * channels; }
  // The depth lies in this many runs of neighbouring values.
  int64_t runs() const { return phases * planes; }
  const WinogradTransforms& Transforms(const Simd& simd) const;

  size_t axis;  // The spatial axis that is transformed, or the first of the two.
  int64_t height;
  int64_t width;
  int64_t taps;  // Of one phase.
  int64_t phases = 1;
  int64_t columns = 1;  // Of the window, unless they are transformed.
  // An image with few channels is read as a plane for each, as photos mostly arrive.
  int64_t planes = 1;
};

// `rows` runs of `width` neighbouring pixels, a row step apart.
struct Patch {
  int64_t pixel;
  int64_t rows;
  int64_t width;
};

// The tiles of a batch of channels-last images. Axes before the transformed one count as the batch,
// and all those after it as the width.
class TileGrid {
 public:
  TileGrid(const Window& window, const Shape& image, const TileScheme& scheme);

  // Not integers, since a declared shape may be of any size.
  double tiles() const;
  double output_pixels() const;

  int64_t input_row_step() const { return y_.window.dilation * x_.window.input; }
  int64_t input_plane_size() const { return y_.window.input * x_.window.input; }
  int64_t output_row_step() const { return y_.window.dilation * x_.window.output; }
  int64_t column_step() const { return x_.window.dilation; }

  // Gives the places of the tiles from `first` on.
  void Locate(int64_t first, std::span<TilePlace> places) const;

  // Gives the strips that the same tiles of a line read, with room for one for each tile.
  std::span<TilePlace> Strips(int64_t first, std::span<TilePlace> room) const;

  // Joins what the tiles read, or write, into few patches, and returns those. There must be room
  // for one for each tile. With a column step, a patch has that gap between its pixels too.
  std::span<Patch> Inputs(std::span<const TilePlace> places, Patch* patches) const;
  std::span<Patch> Outputs(std::span<const TilePlace> places, Patch* patches) const;

 private:
  struct Axis {
    // The first input and output of a tile, and its side.
    struct Span {
      int64_t input;
      int64_t output;
      TileSide side;
    };

    int64_t Count() const;
    // `reach` is the count of inputs to judge.
    Span At(int64_t index, int64_t reach) const;

    WindowAxis window;
    int64_t outputs;  // Of a tile, as is the next.
    int64_t inputs;
  };

  // Calls body(image, row of tiles, first column, count) for the parts of a range of tiles that
  // lie in one row.
  template <class Body>
  void ForEachRow(int64_t first, int64_t count, const Body& body) const;
  TilePlace PlaceOf(int64_t image, const Axis::Span& y, const Axis::Span& x, int64_t slot) const;

  bool square_;
  int64_t planes_;
  int64_t batch_;
  Axis y_;
  Axis x_;
};

}  // namespace ridgeline::cpu
