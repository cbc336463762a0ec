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

// Sums `kVectors` vectors of filters from `filter` on, for the pixels of a row from `x` on, in
// tiles of `kPixels`. Returns the first that is left.
template <int kPixels, int kVectors, class Count>
HWY_INLINE int64_t AddTiles(const Patches& patches, PatchRun rows, int64_t x, int64_t filter,
                            Count last, const Epilogue& epilogue, int64_t pixel, float* output) {
  static constexpr float kZeros[kVectors * kLanes] = {};
  const float* corner = patches.data + rows.offset + filter;
  const int64_t row_step = patches.y.step();
  const int64_t column_step = patches.x.step();
  for (; x + kPixels <= patches.output_width; x += kPixels) {
    const PatchRun* columns = patches.columns + x;
    Vector sums[kPixels][kVectors];
    int64_t most = 0;
    RIDGELINE_UNROLL
    for (int m = 0; m < kPixels; ++m) {
      most = std::max(most, columns[m].count);
      RIDGELINE_UNROLL
      for (Vector& sum : sums[m]) sum = Zeros();
    }
    for (int64_t row = 0; row < rows.count; ++row) {
      for (int64_t column = 0; column < most; ++column) {
        const int64_t shift = row * row_step + column * column_step;
        RIDGELINE_UNROLL
        for (int m = 0; m < kPixels; ++m) {
          const float* from =
              column < columns[m].count ? corner + (shift + columns[m].offset) : kZeros;
          RIDGELINE_UNROLL
          for (int n = 0; n < kVectors; ++n)
            sums[m][n] = hn::Add(sums[m][n], Read(from + n * kLanes));
        }
      }
    }
    FinishTile(sums, epilogue, output, patches.filters, pixel + x, filter, kPixels, last);
  }
  return x;
}

template <int kVectors, class Count>
HWY_NOINLINE void AddRow(const Patches& patches, PatchRun rows, int64_t filter, Count last,
                         const Epilogue& epilogue, int64_t pixel, float* output) {
  const int64_t x = AddTiles<4, kVectors>(patches, rows, 0, filter, last, epilogue, pixel, output);
  AddTiles<1, kVectors>(patches, rows, x, filter, last, epilogue, pixel, output);
}

void AddPatches(const Patches& patches, int64_t first, int64_t count, const Epilogue& epilogue,
                float* output) {
  constexpr int kWidest = kHas32Registers ? 4 : 2;
  for (int64_t row = 0; row < count; ++row) {
    const PatchRun rows = patches.y.Reaching(first + row);
    const int64_t pixel = row * patches.output_width;
    int64_t filter = 0;
    for (; filter + kWidest * kLanes <= patches.filters; filter += kWidest * kLanes) {
      AddRow<kWidest>(patches, rows, filter, Whole(), epilogue, pixel, output);
    }
    for (; filter + 2 * kLanes <= patches.filters; filter += 2 * kLanes) {
      AddRow<2>(patches, rows, filter, Whole(), epilogue, pixel, output);
    }
    for (; filter < patches.filters; filter += kLanes) {
      const int64_t last = std::min(kLanes, patches.filters - filter);
      AddRow<1>(patches, rows, filter, last, epilogue, pixel, output);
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
