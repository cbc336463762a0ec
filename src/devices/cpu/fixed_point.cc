#include "devices/cpu/fixed_point.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "device/kernel_work.h"
#include "devices/cpu/packing.h"

namespace ridgeline::cpu {
namespace {

constexpr int64_t kSampledPanels = 4;

}  // namespace

// Those already near the median are left alone: in trained networks, larger weights meet larger
// activations, and evening them out too measures up to 15 dB worse.
void SizesToFactors(std::span<float> sizes) {
  constexpr int kNear = 2;  // In powers of two, as is the next.
  constexpr int kFarthest = 20;
  constexpr int kBias = 127;
  const auto exponent_of = [](float size) { return std::bit_cast<int32_t>(size) >> 23 & 0xFF; };
  int32_t counts[256] = {};
  for (const float size : sizes) ++counts[exponent_of(size)];
  int median = 1;  // Zeros do not count.
  for (int64_t left = (std::ssize(sizes) - counts[0]) / 2; median < 255 && left >= counts[median];
       ++median) {
    left -= counts[median];
  }
  for (float& size : sizes) {
    const int distance = exponent_of(size) - median;
    const int power =
        std::clamp(distance - std::clamp(distance, -kNear, kNear), -kFarthest, kFarthest);
    size = std::bit_cast<float>((power + kBias) << 23);
  }
}

void FillSpareLanes(const Simd& simd, float* panel, int64_t rows, int64_t columns,
                    const float* previous) {
  const int64_t width = RoundUp(columns, simd.lanes);
  for (int64_t row = 1; row <= rows; ++row) {
    float* end = panel + row * width;
    const float* from =
        previous != nullptr ? previous + row * simd.panel_columns : end - simd.lanes;
    std::copy(from - (width - columns), from, end - (width - columns));
  }
}

float LargestScale(const Simd& simd, const float* words, int64_t depth, int64_t columns) {
  float largest = 0;
  for (int64_t column = 0; column < columns; column += kStripVectors * simd.lanes) {
    const int64_t width =
        std::min(kStripVectors * simd.lanes, RoundUp(columns - column, simd.lanes));
    const float* scales = words + column * FixedColumnSize(depth) + width;
    largest = std::max(largest, simd.reduce_row(Reduce::Kind::kMax, scales, width));
  }
  return largest;
}

double FixedRowCycles(const Machine& machine, int64_t depth, int64_t columns) {
  constexpr double kRowCycles = 12;
  constexpr double kCyclesPerVector = 3;  // To quantise one, or to guard and scale one.
  const int64_t lanes = machine.simd.lanes;
  const auto multiply_adds = static_cast<double>(2 * FixedWords(depth) * RoundUp(columns, lanes));
  const auto vectors = static_cast<double>(CeilDivide(depth, lanes) + CeilDivide(columns, lanes));
  return machine.ProductCycles(multiply_adds) / machine.fixed->speed + kRowCycles +
         kCyclesPerVector * vectors;
}

bool IsWorthFixedPoint(const Machine& machine, int64_t depth, int64_t columns) {
  const int64_t lanes = machine.simd.lanes;
  // Shallow products gain least, being bound by memory, and come first in a network, where an error
  // grows most: the five in ResNet-50 would cost it 10 dB.
  constexpr int64_t kLeastDepth = 96;
  return machine.fixed != nullptr && depth >= kLeastDepth && columns >= lanes &&
         FixedRowCycles(machine, depth, columns) <
             machine.ProductCycles(static_cast<double>(depth * RoundUp(columns, lanes))) * 0.9;
}

void CountFixedPoint(const Machine& machine, KernelWork& profiled) {
  Work& work = profiled.work;
  const double share = machine.fixed->executed_share;
  const double products = work.executed_flops - (work.flops - profiled.product_flops);
  work.fixed_point_flops = products * share;
  profiled.SetMultiplyAdds(work.fixed_point_flops / 2);
  work.weight_bytes /= 2;
  CountRecomputing(machine, profiled);
}

void CountRecomputing(const Machine& machine, KernelWork& profiled) {
  const double share = machine.fixed->executed_share;
  profiled.prepare = [&count = machine.recomputed] { count = 0; };
  profiled.amend = [&count = machine.recomputed, share](const Invocation& /*at*/, Work& counted) {
    counted.recomputed_flops += 2 * share * static_cast<double>(count.exchange(0));
  };
}

FixedWeights::FixedWeights(const Machine& machine, int64_t matrices, int64_t depth, int64_t columns,
                           int64_t most_depth)
    : matrices_(matrices),
      depth_(depth),
      columns_(columns),
      padded_columns_(RoundUp(columns, machine.simd.lanes)),
      panel_columns_(machine.simd.panel_columns),
      block_depth_(RoundUp(
          CeilDivide(depth, CeilDivide(depth, std::min(most_depth, 2 * machine.BlockDepth()))),
          32)),
      column_size_(FixedWords(depth) + CeilDivide(depth, block_depth_) * kStripHeaderRows),
      remainder_offset_(padded_columns_ * matrices * column_size_),
      // The guard reads a word's two factors together.
      factors_(matrices * depth + 1) {}

std::shared_ptr<const FixedWeights> FixedWeights::Quantize(const Machine& machine, int64_t matrices,
                                                           int64_t depth, int64_t columns,
                                                           PanelSource source, int64_t most_depth) {
  auto weights =
      std::make_shared<FixedWeights>(FixedWeights(machine, matrices, depth, columns, most_depth));
  const int64_t panel_size = matrices * depth * weights->Width(0);
  const Tensor scratch(DataType::kF32, {machine.pool.threads(), panel_size});
  if (!weights->ChooseFactors(machine, source, scratch.data<float>())) return nullptr;
  weights->RaiseSmallFactors(machine.simd, source, scratch.data<float>());
  weights->words_ = AllocateWeights(machine, 2 * weights->remainder_offset_);
  std::atomic<bool> suits = true;
  machine.ForRanges(CeilDivide(columns, weights->panel_columns_), static_cast<double>(panel_size),
                    [&](int64_t begin, int64_t end, int thread) {
                      float* packed = scratch.data<float>() + thread * panel_size;
                      for (int64_t panel = begin; panel < end; ++panel) {
                        const int64_t column = panel * weights->panel_columns_;
                        weights->PackWholeVectors(machine.simd, column, source, packed);
                        if (!weights->QuantizePanel(machine, column, packed)) suits = false;
                      }
                    });
  return suits ? weights : nullptr;
}

// Judges by a few panels, spread over the columns. Returns false if they are mostly zero, as a
// filter bank is: each result then has few terms, and the whole row's noise would swamp it.
bool FixedWeights::ChooseFactors(const Machine& machine, PanelSource source, float* scratch) {
  const int64_t panels = CeilDivide(columns_, panel_columns_);
  const int64_t samples = std::min(panels, kSampledPanels);
  double zero_share = 0;
  for (int64_t sample = 0; sample < samples; ++sample) {
    const int64_t column = PartStart(panels, samples, sample) * panel_columns_;
    const int64_t columns = std::min(panel_columns_, columns_ - column);
    source(column, scratch);
    for (int64_t matrix = 0; matrix < matrices_; ++matrix) {
      machine.simd.measure_panel(scratch + matrix * depth_ * Width(column), depth_, columns,
                                 &factors_[matrix * depth_]);
    }
    int64_t zeros = 0;
    for (int64_t k = 0; k < depth_; ++k)
      zeros += scratch[k * Width(column) + k % columns] == 0 ? 1 : 0;
    zero_share += static_cast<double>(zeros) / static_cast<double>(depth_ * samples);
  }
  for (int64_t matrix = 0; matrix < matrices_; ++matrix) {
    SizesToFactors(std::span(factors_).subspan(matrix * depth_, depth_));
  }
  return zero_share < 0.75;
}

// A step that is small in the sample, or on average, may still have a weight that matters, as after
// pruning. Scaling that up would leave the rest of its column no bits.
void FixedWeights::RaiseSmallFactors(const Simd& simd, PanelSource source, float* scratch) {
  const auto is_small = [](float factor) { return factor > 0 && factor < 1; };
  for (int64_t column = 0; column < columns_ && std::ranges::any_of(factors_, is_small);
       column += panel_columns_) {
    source(column, scratch);
    for (int64_t matrix = 0; matrix < matrices_; ++matrix) {
      simd.raise_small_factors(scratch + matrix * depth_ * Width(column), depth_,
                               std::min(panel_columns_, columns_ - column),
                               &factors_[matrix * depth_]);
    }
  }
}

void FixedWeights::PackWholeVectors(const Simd& simd, int64_t column, PanelSource source,
                                    float* packed) const {
  source(column, packed);
  const int64_t columns = columns_ - column;
  if (columns >= Width(column)) return;
  const bool alone = columns < simd.lanes;
  const Tensor previous(DataType::kF32, {alone ? matrices_ * depth_ : 0, panel_columns_});
  if (alone) source(column - panel_columns_, previous.data<float>());
  FillSpareLanes(simd, packed, matrices_ * depth_, columns,
                 alone ? previous.data<float>() : nullptr);
}

bool FixedWeights::QuantizePanel(const Machine& machine, int64_t column,
                                 const float* packed) const {
  const int64_t width = Width(column);
  for (int64_t matrix = 0; matrix < matrices_; ++matrix) {
    for (int64_t start = 0; start < depth_; start += block_depth_) {
      float* words = words_.get() + OffsetOf(column, start, matrix);
      if (!machine.fixed->quantize_panel(
              packed + (matrix * depth_ + start) * width, std::min(block_depth_, depth_ - start),
              width, factors(matrix) + start, words, words + remainder_offset_)) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace ridgeline::cpu
