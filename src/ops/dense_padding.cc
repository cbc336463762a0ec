#include "ops/dense_padding.h"

#include <algorithm>
#include <cstring>

namespace ridgeline {
namespace {

// Which of `count` elements lies at `index`, which is outside them.
int64_t BorderIndex(Pad::Mode mode, int64_t index, int64_t count) {
  if (mode == Pad::Mode::kEdge || count == 1) return std::clamp<int64_t>(index, 0, count - 1);
  const int64_t period = mode == Pad::Mode::kWrap ? count : 2 * (count - 1);
  const int64_t phase = (index % period + period) % period;
  return phase < count ? phase : period - phase;
}

// Repeats `element` over `bytes`, doubling the part that is written.
void Fill(std::byte* to, int64_t bytes, std::span<const std::byte> element) {
  if (bytes == 0) return;
  std::memcpy(to, element.data(), element.size());
  for (int64_t done = std::ssize(element); done < bytes; done *= 2) {
    std::memcpy(to + done, to, std::min(done, bytes - done));
  }
}

// Writes the kept slices of the first axis, and then its borders, which copy those slices.
void PadAxes(Pad::Mode mode, std::span<const PaddedAxis> axes, const std::byte* from, std::byte* to,
             std::span<const std::byte> fill) {
  const PaddedAxis& axis = axes.front();
  std::byte* kept = to + axis.lead * axis.to_stride;
  from += axis.first_kept * axis.from_stride;
  if (axes.size() == 1) {
    std::memcpy(kept, from, axis.kept * axis.to_stride);
  } else {
    for (int64_t i = 0; i < axis.kept; ++i) {
      PadAxes(mode, axes.subspan(1), from + i * axis.from_stride, kept + i * axis.to_stride, fill);
    }
  }
  const auto write_border = [&](int64_t begin, int64_t end) {
    if (mode == Pad::Mode::kConstant) {
      Fill(kept + begin * axis.to_stride, (end - begin) * axis.to_stride, fill);
      return;
    }
    for (int64_t i = begin; i < end; ++i) {
      std::memcpy(kept + i * axis.to_stride,
                  kept + BorderIndex(mode, i, axis.kept) * axis.to_stride, axis.to_stride);
    }
  };
  write_border(-axis.lead, 0);
  write_border(axis.kept, axis.size - axis.lead);
}

}  // namespace

DensePadding::DensePadding(Pad::Mode mode, const Layout& x, const Shape& begin, const Shape& end)
    : mode_(mode), element_size_(SizeOf(x.type)), bytes_(static_cast<int64_t>(element_size_)) {
  int64_t from_stride = bytes_;
  for (size_t axis = x.rank(); axis-- > 0;) {
    const int64_t size = x.shape[axis] + begin[axis] + end[axis];
    const int64_t cropped = -std::min<int64_t>(begin[axis], 0);
    const int64_t kept = x.shape[axis] - cropped + std::min<int64_t>(end[axis], 0);
    keeps_any_ &= kept > 0;
    // Inner axes without pads are copied as part of the rows of the last padded one.
    if (!axes_.empty() || begin[axis] != 0 || end[axis] != 0) {
      axes_.insert(axes_.begin(),
                   {size, std::max<int64_t>(begin[axis], 0), cropped, kept, from_stride, bytes_});
    }
    from_stride *= x.shape[axis];
    bytes_ *= size;
  }
}

void DensePadding::Run(const std::byte* from, const std::byte* fill, std::byte* to) const {
  if (!keeps_any_) {
    Fill(to, bytes_, {fill, element_size_});
  } else if (axes_.empty()) {
    std::memcpy(to, from, bytes_);
  } else {
    PadAxes(mode_, axes_, from, to, {fill, element_size_});
  }
}

}  // namespace ridgeline
