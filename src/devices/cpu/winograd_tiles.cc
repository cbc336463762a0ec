#include "devices/cpu/winograd_tiles.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace ridgeline::cpu {
namespace {

constexpr int64_t kMostPlanes = 4;

// Whether each output of the axis reads just the input at its own place.
bool IsPlain(const Window& window, size_t axis) {
  return window.kernel[axis] == 1 && window.strides[axis] == 1 && window.pads_begin[axis] == 0 &&
         window.pads_end[axis] == 0;
}

// Extends `patch` by `next`, if that starts within it or straight after.
bool Join(Patch& patch, const Patch& next) {
  const int64_t distance = next.pixel - patch.pixel;
  if (next.rows != patch.rows || distance < 0 || distance > patch.width) return false;
  patch.width = std::max(patch.width, distance + next.width);
  return true;
}

template <class PatchOf>
std::span<Patch> JoinPatches(std::span<const TilePlace> places, int64_t row_step, bool adjoin,
                             Patch* patches, const PatchOf& patch_of) {
  size_t count = 0;
  for (const TilePlace& place : places) {
    Patch next = patch_of(place);
    if (next.rows == 0 || next.width == 0) continue;
    if (adjoin && count > 0 && Join(patches[count - 1], next)) next = patches[--count];
    // Rows that touch are one run, which may continue the one before.
    if (adjoin && next.width >= row_step) {
      next = {next.pixel, 1, (next.rows - 1) * row_step + next.width};
      if (count > 0 && Join(patches[count - 1], next)) continue;
    }
    patches[count++] = next;
  }
  return {patches, count};
}

}  // namespace

std::optional<TileScheme> TileScheme::Square(const Window& window, int64_t size) {
  const bool fits = window.kernel == Shape{3, 3} && window.strides == Shape{1, 1} &&
                    window.dilations[0] == window.dilations[1];
  if (!fits) return std::nullopt;
  return TileScheme{.axis = 0, .height = size, .width = size, .taps = 3};
}

std::optional<TileScheme> TileScheme::Line(const Window& window, int64_t channels) {
  size_t axis = 0;
  while (axis < window.rank() && IsPlain(window, axis)) ++axis;
  if (axis == window.rank()) return std::nullopt;
  const int64_t phases = window.strides[axis];
  const int64_t taps = CeilDivide(window.kernel[axis], phases);
  if (taps < kFewestLineTaps || taps >= kLinePositions) return std::nullopt;
  if (phases > 1 && window.dilations[axis] > 1) return std::nullopt;
  const bool one_across = axis + 2 == window.rank() && window.dilations.back() == 1 &&
                          window.strides.back() <= window.kernel.back();
  for (size_t other = axis + 1; other < window.rank(); ++other) {
    if (!one_across && !IsPlain(window, other)) return std::nullopt;
  }
  const int64_t columns = one_across ? window.kernel.back() : 1;
  const bool planar = window.rank() == 2 && channels <= kMostPlanes && columns > channels;
  return TileScheme{.axis = axis,
                    .height = kLinePositions + 1 - taps,
                    .width = 1,
                    .taps = taps,
                    .phases = phases,
                    .columns = columns,
                    .planes = planar ? channels : 1};
}

const WinogradTransforms& TileScheme::Transforms(const Simd& simd) const {
  return square() ? simd.winograd->squares[width / 2 - 1]
                  : simd.winograd->lines[taps - kFewestLineTaps];
}

TileGrid::TileGrid(const Window& window, const Shape& image, const TileScheme& scheme)
    : square_(scheme.square()), planes_(scheme.planes) {
  const auto sizes = std::span(image).subspan(2);
  batch_ = image[0] * ElementCount(sizes.first(scheme.axis));
  y_ = {window.Resolve(scheme.axis, sizes[scheme.axis]), scheme.height,
        scheme.side() * scheme.phases};
  const int64_t width = ElementCount(sizes.subspan(scheme.axis + 1));
  const bool across = scheme.axis + 2 == window.rank() && !IsPlain(window, scheme.axis + 1);
  x_ = {across ? window.Resolve(scheme.axis + 1, width) : WindowAxis{width, width}, scheme.width,
        scheme.square() ? scheme.side() : scheme.columns};
}

double TileGrid::tiles() const {
  return static_cast<double>(batch_) * static_cast<double>(y_.Count()) *
         static_cast<double>(x_.Count());
}

double TileGrid::output_pixels() const {
  return static_cast<double>(batch_) * static_cast<double>(y_.window.output) *
         static_cast<double>(x_.window.output);
}

int64_t TileGrid::Axis::Count() const {
  const int64_t run = outputs * window.dilation;
  return window.output / run * window.dilation + std::min(window.output % run, window.dilation);
}

inline TileGrid::Axis::Span TileGrid::Axis::At(int64_t index, int64_t reach) const {
  const int64_t step = window.dilation;
  // How many of `most` pixels, a step apart, lie within `distance` of the first.
  const auto within = [step](int64_t distance, int64_t most) {
    return distance <= 0 ? 0 : distance >= most * step ? most : CeilDivide(distance, step);
  };
  const int64_t output = step == 1 ? index * outputs : index / step * step * outputs + index % step;
  const int64_t input = output * window.stride - window.pad_begin;
  return {input,
          output,
          {within(-input, reach), within(window.input - input, reach),
           within(window.output - output, outputs)}};
}

template <class Body>
void TileGrid::ForEachRow(int64_t first, int64_t count, const Body& body) const {
  const int64_t rows = y_.Count();
  const int64_t columns = x_.Count();
  int64_t image = first / columns / rows;
  int64_t row = first / columns % rows;
  for (int64_t column = first % columns; count > 0; column = 0) {
    const int64_t tiles = std::min(count, columns - column);
    body(image, y_.At(row, y_.inputs), column, tiles);
    count -= tiles;
    if (++row == rows) {
      row = 0;
      ++image;
    }
  }
}

inline TilePlace TileGrid::PlaceOf(int64_t image, const Axis::Span& y, const Axis::Span& x,
                                   int64_t slot) const {
  return {(image * planes_ * y_.window.input + y.input) * x_.window.input + x.input,
          (image * y_.window.output + y.output) * x_.window.output + x.output, y.side, x.side,
          slot};
}

// A square has one slot. A line has one for each column of its window, which its neighbours share.
void TileGrid::Locate(int64_t first, std::span<TilePlace> places) const {
  TilePlace* place = places.data();
  int64_t slot = 0;
  ForEachRow(first, std::ssize(places),
             [&](int64_t image, const Axis::Span& y, int64_t column, int64_t tiles) {
               for (int64_t i = 0; i < tiles; ++i, slot += x_.window.stride) {
                 *place++ = PlaceOf(image, y, x_.At(column + i, x_.inputs), slot);
               }
               slot += square_ ? 0 : x_.inputs - x_.window.stride;
             });
}

std::span<TilePlace> TileGrid::Strips(int64_t first, std::span<TilePlace> room) const {
  size_t count = 0;
  int64_t slot = 0;
  ForEachRow(first, std::ssize(room),
             [&](int64_t image, const Axis::Span& y, int64_t column, int64_t tiles) {
               const int64_t width = (tiles - 1) * x_.window.stride + x_.inputs;
               room[count] = PlaceOf(image, y, x_.At(column, width), slot);
               room[count++].columns.outputs = width;
               slot += width;
             });
  return room.first(count);
}

std::span<Patch> TileGrid::Inputs(std::span<const TilePlace> places, Patch* patches) const {
  const int64_t step = input_row_step();
  return JoinPatches(places, step, column_step() == 1, patches, [&](const TilePlace& place) {
    return Patch{place.input + place.rows.first * step + place.columns.first * column_step(),
                 place.rows.end - place.rows.first, place.columns.end - place.columns.first};
  });
}

std::span<Patch> TileGrid::Outputs(std::span<const TilePlace> places, Patch* patches) const {
  return JoinPatches(places, output_row_step(), column_step() == 1, patches,
                     [](const TilePlace& place) {
                       return Patch{place.output, place.rows.outputs, place.columns.outputs};
                     });
}

}  // namespace ridgeline::cpu
