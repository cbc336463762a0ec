#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "ops/pad.h"

namespace ridgeline {

// One axis of a padding, with strides in bytes.
struct PaddedAxis {
  int64_t size;        // Of the output.
  int64_t lead;        // The output index of the first element that is kept.
  int64_t first_kept;  // Its input index.
  int64_t kept;        // How many are left after cropping.
  int64_t from_stride;
  int64_t to_stride;
};

// A Pad of any mode, from one row-major tensor to another.
class DensePadding {
 public:
  DensePadding(Pad::Mode mode, const Layout& x, const Shape& begin, const Shape& end);

  // `fill` is one element.
  void Run(const std::byte* from, const std::byte* fill, std::byte* to) const;

 private:
  Pad::Mode mode_;
  size_t element_size_;
  int64_t bytes_;  // Of the output.
  bool keeps_any_ = true;
  std::vector<PaddedAxis> axes_;
};

}  // namespace ridgeline
