// The order in which a stream carries a tensor's elements.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/strides.h"
#include "hls/design.h"

namespace ridgeline::hls {

using Indices = std::vector<int32_t>;

struct Arrangement {
  // The other axes keep their order, and make the pixels.
  static Arrangement WithChannels(const Shape& shape, const Axes& channel_axes);
  // With the axes from `first` on as the channels.
  static Arrangement RowMajor(const Shape& shape, size_t first);
  // With the last axis as the channels.
  static Arrangement Rows(const Shape& shape);
  static Arrangement ChannelsLast(const Shape& shape) { return WithChannels(shape, {1}); }

  int64_t pixels() const { return std::ssize(order) / channels; }

  // What an operand of shape `operand` gives, when it is broadcast to `shape`, which this arranges.
  // It is cut down to one pixel or one channel where the spread allows.
  Arrangement OfOperand(const Shape& shape, const Shape& operand, Spread& spread) const;

  bool operator==(const Arrangement&) const = default;

  Indices order;  // The row-major index of each element, pixel by pixel.
  int64_t channels = 1;
};

// Nothing unless `places` has each of 0 to count - 1 once.
std::optional<Indices> Inverse(const Indices& places, int64_t count);

// result[i] = values[places[i]], or -1 where that place is.
Indices Pick(const Indices& values, const Indices& places);

// As [pixels, channels].
Tensor Arranged(const Tensor& constant, const Arrangement& arrangement);

}  // namespace ridgeline::hls
