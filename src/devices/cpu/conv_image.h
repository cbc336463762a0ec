#pragma once

#include <cstdint>
#include <optional>

#include "devices/cpu/machine.h"
#include "devices/cpu/padded_copy.h"
#include "ops/window.h"

namespace ridgeline::cpu {

// Input 0 of a direct convolution, with its padding and with dense channels. A line is one index of
// its first spatial axis.
class ConvImage {
 public:
  ConvImage(const Machine& machine, BindContext& context, const Window& window);

  const Layout& layout() const { return layout_; }

  // If so, what Whole and ForBand give is followed by a few bytes that may be read.
  bool is_padded() const { return copy_.has_value(); }

  // The padding repeats the element at `fill`.
  const std::byte* Whole(const Invocation& invocation, const void* fill) const;

  // Lines of single pixels would be padded too slowly.
  bool SuitsBands() const { return !copy_ || line_copy_; }
  // The output pixels in a row of a band: one if they each read only their own, else a line.
  int64_t band_row() const { return band_row_; }
  void DescribeBands(BandOffer& offer) const;

  // Calls body(image, begin, end) on ranges of output pixels that cover the invocation's band. Only
  // the lines that those read need be in `image`.
  void ForBand(const Invocation& invocation, const void* fill,
               FunctionRef<void(const std::byte* image, int64_t begin, int64_t end)> body) const;

 private:
  Layout source_;
  Layout layout_;
  WindowAxis lines_;  // The default where a row is one pixel.
  int64_t band_row_ = 1;
  std::optional<PaddedCopy> copy_;
  std::optional<PaddedCopy> line_copy_;
  std::optional<StridedCopy> line_fill_;
  Scratch<std::byte> scratch_;
};

}  // namespace ridgeline::cpu
