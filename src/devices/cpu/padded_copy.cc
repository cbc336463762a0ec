#include "devices/cpu/padded_copy.h"

#include <algorithm>

namespace ridgeline::cpu {

PaddedCopy::PaddedCopy(const Machine& machine, const Layout& from, const Layout& to,
                       const Shape& begin)
    : machine_(machine) {
  const auto element_size = static_cast<int64_t>(SizeOf(to.type));
  // The middle shrinks axis by axis, shedding a slab of border at each end.
  Layout middle = to;
  int64_t offset = 0;
  for (const int64_t axis : MemoryOrder(to)) {
    const int64_t size = to.shape[axis];
    const int64_t first = std::clamp<int64_t>(begin[axis], 0, size);
    const int64_t end = std::clamp<int64_t>(begin[axis] + from.shape[axis], first, size);
    const int64_t stride = to.strides[axis] * element_size;
    for (const auto& [start, count] : {std::pair(int64_t{0}, first), std::pair(end, size - end)}) {
      if (count == 0) continue;
      middle.shape[axis] = count;
      parts_.push_back({StridedCopy({to.type, middle.shape, Strides(to.rank(), 0)}, middle),
                        offset + start * stride});
    }
    middle.shape[axis] = end - first;
    offset += first * stride;
    if (end > first) from_offset_ += (first - begin[axis]) * from.strides[axis] * element_size;
  }
  parts_.push_back(
      {StridedCopy({to.type, middle.shape, from.strides}, middle, machine.simd.transpose), offset});
}

void PaddedCopy::Run(const std::byte* from, const void* fill, std::byte* to) const {
  for (const Part& part : parts_) {
    machine_.Copy(part.copy, &part == &parts_.back() ? from + from_offset_ : fill,
                  to + part.to_offset);
  }
}

void PaddedCopy::RunHere(const std::byte* from, const void* fill, std::byte* to) const {
  for (const Part& part : parts_) {
    part.copy.Run(
        &part == &parts_.back() ? from + from_offset_ : static_cast<const std::byte*>(fill),
        to + part.to_offset);
  }
}

}  // namespace ridgeline::cpu
