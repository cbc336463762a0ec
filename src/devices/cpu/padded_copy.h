#pragma once

#include <cstddef>
#include <vector>

#include "devices/cpu/machine.h"

namespace ridgeline::cpu {

// Copies a tensor into the middle of a larger one and fills the border.
class PaddedCopy {
 public:
  // Element i of `from` goes to i + begin on each axis of `to`; what falls outside is dropped.
  PaddedCopy(const Machine& machine, const Layout& from, const Layout& to, const Shape& begin);

  // `fill` is one element.
  void Run(const std::byte* from, const void* fill, std::byte* to) const;
  // The same, all on the calling thread.
  void RunHere(const std::byte* from, const void* fill, std::byte* to) const;

 private:
  struct Part {
    StridedCopy copy;
    int64_t to_offset;  // In bytes.
  };

  const Machine& machine_;
  std::vector<Part> parts_;  // The border's, then the middle.
  int64_t from_offset_ = 0;
};

}  // namespace ridgeline::cpu
