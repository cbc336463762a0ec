// Adds up the overlapping patches of a transposed convolution.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/patches.cc"
#include <hwy/foreach_target.h>

#include "devices/cpu/simd/patches.h"
#include "devices/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

// Walks the outputs of one axis, and finds the inputs in [first, end) that reach each.
class Reach {
 public:
  Reach(const TransposedConv::Axis& axis, int64_t output, int64_t first, int64_t end)
      : stride_(axis.stride),
        whole_taps_(axis.kernel / stride_),
        longer_phases_(axis.kernel % stride_),
        first_(first),
        end_(end),
        step_((output + axis.begin) / stride_),
        phase_((output + axis.begin) % stride_) {}

  HWY_INLINE void Advance() {
    if (++phase_ < stride_) return;
    phase_ = 0;
    ++step_;
  }

  HWY_INLINE int64_t input() const {
    return std::max(first_, step_ + 1 - whole_taps_ - (phase_ < longer_phases_ ? 1 : 0));
  }
  HWY_INLINE int64_t count() const { return std::min(end_, step_ + 1) - input(); }
  // That of the first input. Each later one's is less by the stride.
  HWY_INLINE int64_t tap() const { return (step_ - input()) * stride_ + phase_; }

 private:
  int64_t stride_, whole_taps_, longer_phases_, first_, end_, step_, phase_;
};

// Sums `kVectors` vectors of filters from `filter` on, for each pixel of a row.
template <int kVectors, class Count>
HWY_NOINLINE void AddRow(const Patches patches, const Reach& y, Reach x, int64_t filter, Count last,
                         const Epilogue& epilogue, int64_t pixel, float* output) {
  const int64_t tap_row = patches.x.kernel * patches.filters;
  const int64_t row_step = patches.width * patches.stride - patches.y.stride * tap_row;
  const int64_t column_step = patches.stride - patches.x.stride * patches.filters;
  const int64_t start =
      (y.input() - patches.first_row) * patches.width * patches.stride + y.tap() * tap_row + filter;
  const int64_t rows = y.count();
  for (const int64_t end = pixel + patches.output_width; pixel < end; ++pixel, x.Advance()) {
    Vector sums[1][kVectors];
    RIDGELINE_UNROLL
    for (Vector& sum : sums[0]) sum = Zeros();
    const int64_t corner = start + x.input() * patches.stride + x.tap() * patches.filters;
    const int64_t columns = x.count();
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        const float* from = patches.data + (corner + row * row_step + column * column_step);
        RIDGELINE_UNROLL
        for (int n = 0; n < kVectors; ++n) {
          sums[0][n] = hn::Add(sums[0][n], Read(from + n * kLanes));
        }
      }
    }
    FinishTile(sums, epilogue, output, patches.filters, pixel, filter, 1, last);
  }
}

void AddPatches(const Patches& patches, int64_t first, int64_t count, const Epilogue& epilogue,
                float* output) {
  Reach y(patches.y, first, patches.first_row, patches.end_row);
  const Reach x(patches.x, 0, 0, patches.width);
  for (int64_t row = 0; row < count; ++row, y.Advance()) {
    const int64_t pixel = row * patches.output_width;
    int64_t filter = 0;
    for (; filter + 4 * kLanes <= patches.filters; filter += 4 * kLanes) {
      AddRow<4>(patches, y, x, filter, Whole(), epilogue, pixel, output);
    }
    for (; filter + kLanes < patches.filters; filter += 2 * kLanes) {
      const int64_t last = std::min(kLanes, patches.filters - filter - kLanes);
      AddRow<2>(patches, y, x, filter, last, epilogue, pixel, output);
    }
    if (filter < patches.filters) {
      AddRow<1>(patches, y, x, filter, patches.filters - filter, epilogue, pixel, output);
    }
  }
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddPatchKernel<HWY_TARGET>(Simd& simd) {
  simd.add_patches = HWY_NAMESPACE::AddPatches;
}
