#pragma once

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"

namespace ridgeline::cpu {

inline constexpr int64_t kLineFloats = 16;

// Brings a line in, ready to be changed, even if another core holds it. Compilers emit PREFETCHW
// only under a flag, though every x86-64 processor accepts it.
inline void PrefetchForWriting(const float* address) {
#if defined(__x86_64__)
  asm("prefetchw %0" : : "m"(*address));
#else
  __builtin_prefetch(address, 1);
#endif
}

// Memory that will be needed soon. It is asked for a little at a time, between pieces of
// arithmetic, so that the two overlap.
class PrefetchQueue {
 public:
  // Adds `count` runs of `length` floats, `stride` apart. What does not fit is dropped.
  void Add(const float* start, int64_t count, int64_t stride, int64_t length, bool write) {
    if (size_ == kCapacity || count <= 0 || length <= 0) return;
    regions_[size_++] = {start, count, stride, length, write};
    lines_ += count * CeilDivide(length, kLineFloats);
  }

  // Divides what has been added into this many parts.
  void Divide(int64_t parts) { part_lines_ = CeilDivide(lines_, parts); }

  // Asks for the next part, if any is left.
  void Issue() {
    int64_t budget = std::min(lines_, part_lines_);
    lines_ -= budget;
    while (budget > 0) {
      Region& region = regions_[next_];
      const int64_t end = std::min(region.length, offset_ + budget * kLineFloats);
      for (; offset_ < end; offset_ += kLineFloats, --budget) {
        const float* line = region.start + offset_;
        region.write ? PrefetchForWriting(line) : __builtin_prefetch(line, 0, 2);
      }
      if (offset_ < region.length) return;
      offset_ = 0;
      region.start += region.stride;
      if (--region.count == 0) ++next_;
    }
  }

 private:
  static constexpr int kCapacity = 48;

  struct Region {
    const float* start;
    int64_t count;
    int64_t stride;
    int64_t length;
    bool write;
  };

  Region regions_[kCapacity];
  int size_ = 0;
  int next_ = 0;
  int64_t offset_ = 0;  // In the current run.
  int64_t lines_ = 0;
  int64_t part_lines_ = 0;
};

}  // namespace ridgeline::cpu
