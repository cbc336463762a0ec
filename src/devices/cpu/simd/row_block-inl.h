// Reading the rows of a RowBlock, for the arithmetics that prepare them.
#if defined(RIDGELINE_ROW_BLOCK_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGELINE_ROW_BLOCK_INL_H_
#undef RIDGELINE_ROW_BLOCK_INL_H_
#else
#define RIDGELINE_ROW_BLOCK_INL_H_
#endif

#include "devices/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {

class RowGatherer {
 public:
  HWY_INLINE explicit RowGatherer(const RowBlock& block)
      : block_(block),
        segment_(block.start / block.segment_length),
        first_(block.start % block.segment_length) {}

  // Where the block's steps of a row start, if they lie in one segment.
  bool is_dense() const { return first_ + block_.depth <= block_.segment_length; }
  const float* DenseRow(int64_t row) const {
    return block_.rows[row] + block_.segment_offsets[segment_] + first_;
  }

  // Writes change(value, step, count) for each vector of a row, and then a vector of zeros.
  // Prefetches the row that comes `ahead` rows later.
  template <class Change>
  HWY_INLINE void Gather(int64_t row, int64_t ahead, float* out, const Change& change) const {
    const float* start = block_.rows[row];
    const int64_t distance = block_.rows[std::min(row + ahead, block_.count - 1)] - start;
    for (int64_t done = 0, segment = segment_, first = first_; done < block_.depth;
         ++segment, first = 0) {
      const float* in = start + block_.segment_offsets[segment] + first;
      const int64_t length = std::min(block_.segment_length - first, block_.depth - done);
      ForEachVector(length, [&](int64_t k, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
        Write(change(Read(in + k, count), done + k, count), out + done + k);
        __builtin_prefetch(in + distance + k);
      });
      done += length;
    }
    Write(Zeros(), out + block_.depth);
  }

  HWY_INLINE void Copy(int64_t row, int64_t ahead, float* out) const {
    Gather(row, ahead, out,
           [](Vector value, int64_t /*step*/, auto /*count*/) HWY_ATTR { return value; });
  }

 private:
  RowBlock block_;  // A copy, which the stores cannot change.
  int64_t segment_;
  int64_t first_;
};

}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
