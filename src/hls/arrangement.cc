#include "hls/arrangement.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace ridgeline::hls {

Arrangement Arrangement::WithChannels(const Shape& shape, const Axes& channel_axes) {
  Axes axes = RowMajorOrder(shape.size());
  std::erase_if(axes, [&](int64_t axis) { return std::ranges::count(channel_axes, axis) > 0; });
  axes.insert(axes.end(), channel_axes.begin(), channel_axes.end());
  const Shape sizes = Permute(shape, axes);
  const Strides strides = Permute(RowMajorStrides(shape), axes);
  Arrangement result{Indices(ElementCount(shape)), ElementCount(Permute(shape, channel_axes))};
  for (int64_t i = 0; i < std::ssize(result.order); ++i) {
    result.order[i] = static_cast<int32_t>(OffsetOf(i, sizes, strides));
  }
  return result;
}

Arrangement Arrangement::RowMajor(const Shape& shape, size_t first) {
  const Axes axes = RowMajorOrder(shape.size());
  return WithChannels(shape, Axes(axes.begin() + static_cast<ptrdiff_t>(first), axes.end()));
}

Arrangement Arrangement::Rows(const Shape& shape) {
  return RowMajor(shape, shape.empty() ? 0 : shape.size() - 1);
}

Arrangement Arrangement::OfOperand(const Shape& shape, const Shape& operand, Spread& spread) const {
  const Strides strides = BroadcastStrides(Layout::RowMajor(DataType::kI32, operand), shape);
  Indices all(order.size());
  bool by_pixel = false;
  bool by_channel = false;
  for (int64_t i = 0; i < std::ssize(order); ++i) {
    all[i] = static_cast<int32_t>(OffsetOf(order[i], shape, strides));
    by_pixel |= all[i] != all[i % channels];
    by_channel |= all[i] != all[i - i % channels];
  }
  spread = by_pixel ? (by_channel ? Spread::kBoth : Spread::kPixel)
                    : (by_channel ? Spread::kChannel : Spread::kNothing);
  Arrangement result{{}, by_channel ? channels : 1};
  for (int64_t i = 0; i < (by_pixel ? std::ssize(all) : channels); i += by_channel ? 1 : channels) {
    result.order.push_back(all[i]);
  }
  return result;
}

std::optional<Indices> Inverse(const Indices& places, int64_t count) {
  if (std::ssize(places) != count) return std::nullopt;
  Indices inverse(count, -1);
  for (int32_t i = 0; i < count; ++i) {
    if (places[i] < 0 || std::exchange(inverse[places[i]], i) >= 0) return std::nullopt;
  }
  return inverse;
}

Indices Pick(const Indices& values, const Indices& places) {
  Indices picked;
  picked.reserve(places.size());
  for (const int32_t place : places) picked.push_back(place < 0 ? -1 : values[place]);
  return picked;
}

Tensor Arranged(const Tensor& constant, const Arrangement& arrangement) {
  const Tensor dense = constant.Contiguous();
  Tensor result(dense.type(), {arrangement.pixels(), arrangement.channels});
  const size_t size = SizeOf(dense.type());
  for (size_t i = 0; i < arrangement.order.size(); ++i) {
    std::memcpy(result.raw_data() + i * size, dense.raw_data() + arrangement.order[i] * size, size);
  }
  return result;
}

}  // namespace ridgeline::hls
