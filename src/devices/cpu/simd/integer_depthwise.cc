// Exact depthwise convolution of 8-bit and 16-bit integers.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/integer_depthwise.cc"
#include <hwy/foreach_target.h>

#include "base/processor.h"
#include "base/type_dispatch.h"
#include "devices/cpu/simd/integer_steps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

constexpr int kRows = IntegerKernels::kDepthwiseRows;

template <class T, bool kFused>
void MultiplyDepthwise(const IntegerPanel& shared) {
  const IntegerPanel panel = shared;  // A copy, which the stores cannot change.
  const int64_t width = RoundUp(panel.columns, kLanes);
  for (int64_t row = 0; row < panel.rows; row += kRows) {
    const std::byte* starts[kRows];
    RIDGELINE_UNROLL
    for (int m = 0; m < kRows; ++m) starts[m] = panel.starts[std::min(row + m, panel.rows - 1)];
    ForEachVector(panel.columns, [&](int64_t n, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      Vector sums[kRows];
      RIDGELINE_UNROLL
      for (Vector& sum : sums) sum = AsFloats(StartOf(panel, n));
      for (int64_t tap = 0; tap < panel.segment_count; ++tap) {
        const Words weights = AsWords(Read(panel.b + tap * width + n)) & Repeat(0xFFFF);
        const int64_t offset =
            panel.segment_offsets[tap] + (panel.first_column + n) * int64_t{sizeof(T)};
        RIDGELINE_UNROLL
        for (int m = 0; m < kRows; ++m) {
          const Words x = ReadWidened(reinterpret_cast<const T*>(starts[m] + offset), count);
          sums[m] = HalfSteps<kFused>::Add(sums[m], x, weights);
        }
      }
      RIDGELINE_UNROLL
      for (int m = 0; m < kRows; ++m) Write(sums[m], panel.c + (row + m) * kMaxPanelColumns + n);
    });
  }
}

template <bool kFused>
IntegerKernels::Multiplier FindDepthwise(DataType type) {
  return Dispatch(TypeList<uint8_t, int8_t, int16_t>(), type,
                  []<class T>() { return MultiplyDepthwise<T, kFused>; });
}

#if RIDGELINE_HAS_WORDS
constexpr int kLinesInWord = 3;

// The low bytes of each, as one word.
HWY_INLINE Words Stacked(const Words (&lines)[kLinesInWord]) {
  return hn::Or3(lines[0], hn::ShiftLeft<8>(lines[1]), hn::ShiftLeft<16>(lines[2]));
}

// Bytes from three lines of the image share a word, and each such word serves all the neighbouring
// outputs whose windows hold it.
template <int kWidth, int kStride, bool kFlips>
class SlidingWindows {
 public:
  static void Multiply(const IntegerPanel& panel) { SlidingWindows(panel).Run(); }

 private:
  static constexpr int kPixels = (kRows - 1) * kStride + kWidth;
  static constexpr int kMaxGroups = IntegerKernels::kMaxSlidingLines / kLinesInWord;

  explicit SlidingWindows(const IntegerPanel& panel)
      : panel_(panel),
        lines_(panel.segment_count / kWidth),
        groups_(CeilDivide(lines_, kLinesInWord)) {
    const int64_t width = RoundUp(panel.columns, kLanes);
    for (int64_t i = 0; i < groups_ * kWidth; ++i) {
      for (int64_t n = 0; n < width; n += kLanes) {
        Words lines[kLinesInWord];
        RIDGELINE_UNROLL
        for (int k = 0; k < kLinesInWord; ++k) {
          const int64_t line = i / kWidth * kLinesInWord + k;
          const float* from = panel.b + (line * kWidth + i % kWidth) * width + n;
          lines[k] = line < lines_ ? AsWords(Read(from)) & Repeat(255) : Repeat(0);
        }
        Write(Stacked(lines), weights_[i] + n);
      }
    }
  }

  void Run() const {
    const int64_t pixel = panel_.segment_offsets[1];
    for (int64_t row = 0, run = 0; row < panel_.rows; row += run) {
      const std::byte* const* starts = panel_.starts + row;
      run = std::min<int64_t>(kRows, panel_.rows - row);
      while (starts[run - 1] - starts[0] != (run - 1) * kStride * pixel) --run;
      int64_t offsets[kPixels];
      RIDGELINE_UNROLL
      for (int x = 0; x < kPixels; ++x) {
        offsets[x] = std::min<int64_t>(x, (run - 1) * kStride + kWidth - 1) * pixel;
      }
      ForEachVector(panel_.columns, [&](int64_t n, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
        RunVector(reinterpret_cast<const uint8_t*>(starts[0]) + panel_.first_column + n, offsets, n,
                  count, panel_.c + row * kMaxPanelColumns + n);
      });
    }
  }

  template <class Count>
  HWY_INLINE void RunVector(const uint8_t* corner, const int64_t* offsets, int64_t column,
                            Count count, float* out) const {
    Vector sums[kRows];
    RIDGELINE_UNROLL
    for (Vector& sum : sums) sum = AsFloats(StartOf(panel_, column));
    for (int64_t group = 0; group < groups_; ++group) {
      const uint8_t* lines[kLinesInWord];
      RIDGELINE_UNROLL
      for (int k = 0; k < kLinesInWord; ++k) {
        lines[k] = corner +
                   panel_.segment_offsets[std::min(group * kLinesInWord + k, lines_ - 1) * kWidth];
      }
      Words weights[kWidth];
      RIDGELINE_UNROLL
      for (int tap = 0; tap < kWidth; ++tap)
        weights[tap] = Read(weights_[group * kWidth + tap] + column);
      RIDGELINE_UNROLL
      for (int x = 0; x < kPixels; ++x) {
        const auto read = [&](int k) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
          return ReadWidened(lines[k] + offsets[x], count);
        };
        const Words word = ByteSteps<kFlips>::Ready(Stacked({read(0), read(1), read(2)}));
        RIDGELINE_UNROLL
        for (int m = 0; m < kRows; ++m) {
          const int tap = x - m * kStride;
          if (tap >= 0 && tap < kWidth)
            sums[m] = ByteSteps<kFlips>::Add(sums[m], word, weights[tap]);
        }
      }
    }
    RIDGELINE_UNROLL
    for (int m = 0; m < kRows; ++m) Write(sums[m], out + m * kMaxPanelColumns);
  }

  IntegerPanel panel_;  // A copy, which the stores cannot change.
  int64_t lines_;
  int64_t groups_;
  alignas(64) int32_t weights_[kMaxGroups * kWidth][kMaxPanelColumns];
};

template <int kWidth, bool kFlips>
IntegerKernels::Multiplier FindForStride(int64_t stride) {
  return stride == 1   ? SlidingWindows<kWidth, 1, kFlips>::Multiply
         : stride == 2 ? SlidingWindows<kWidth, 2, kFlips>::Multiply
                       : nullptr;
}

IntegerKernels::Multiplier FindSliding(int64_t width, int64_t stride, bool flips) {
  if (width == 3) return flips ? FindForStride<3, true>(stride) : FindForStride<3, false>(stride);
  if (width == 5) return flips ? FindForStride<5, true>(stride) : FindForStride<5, false>(stride);
  return nullptr;
}
#endif

void AddKernels(IntegerKernels& kernels) {
  kernels.find_depthwise = FindDepthwise<false>;
#if RIDGELINE_HAS_WORDS
  if (!HasVnni(HWY_TARGET == HWY_AVX3)) return;
  kernels.find_depthwise = FindDepthwise<true>;
  kernels.find_sliding_depthwise = FindSliding;
#endif
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddIntegerDepthwiseKernels<HWY_TARGET>(IntegerKernels& kernels) {
  HWY_NAMESPACE::AddKernels(kernels);
}
