// Reading the rows of a RowBlock, for the arithmetics that prepare them.
#if defined(RIDGELINE_ROW_BLOCK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGELINE_ROW_BLOCK_INL_H_
#undef RIDGELINE_ROW_BLOCK_INL_H_
#else
#define RIDGELINE_ROW_BLOCK_INL_H_
#endif

#include <utility>

#include "devices/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {

class RowGatherer {
 public:
  HWY_INLINE explicit RowGatherer(const RowBlock& block)
      : block_(block),
        segment_(block.start / block.segment_length),
        first_(block.start % block.segment_length) {}

  // Copies a row times the factors, followed by a vector of zeros. Each square is added to one lane
  // of `squares`. Prefetches the row that comes `ahead` rows later.
  HWY_INLINE void Gather(int64_t row, int64_t ahead, float* out, Vector (&squares)[2]) const {
    const float* start = block_.rows[row];
    const int64_t distance = block_.rows[std::min(row + ahead, block_.count - 1)] - start;
    squares[0] = squares[1] = Zeros();
    for (int64_t done = 0, segment = segment_, first = first_; done < block_.depth;
         ++segment, first = 0) {
      const float* in = start + block_.segment_offsets[segment] + first;
      const float* factors = block_.factors + done;
      float* to = out + done;
      const int64_t length = std::min(block_.segment_length - first, block_.depth - done);
      ForEachVector(length, [&](int64_t k, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
        const Vector value = hn::Mul(Read(in + k, count), Read(factors + k, count));
        Write(value, to + k);
        __builtin_prefetch(in + distance + k);
        squares[0] = std::exchange(squares[1], hn::MulAdd(value, value, squares[0]));
      });
      done += length;
    }
    Write(Zeros(), out + block_.depth);
  }

 private:
  RowBlock block_;  // A copy, which the stores cannot change.
  int64_t segment_;
  int64_t first_;
};

}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
