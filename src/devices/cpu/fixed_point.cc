#include "devices/cpu/fixed_point.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <span>

#include "device/kernel_work.h"
#include "devices/cpu/packing.h"

namespace ridgeline::cpu {
namespace {

constexpr int64_t kSampledPanels = 4;

// Turns the weights' size at each step into the power of two that brings it near the median. Those
// already near it are left alone: in trained networks, larger weights meet larger activations, and
// evening them out too measures up to 15 dB worse.
void SizesToFactors(std::span<float> sizes) {
  constexpr float kNear = 4;
  constexpr float kLargestFactor = 0x1p20F;
  std::ranges::replace_if(
      sizes, [](float size) { return !std::isnormal(size); }, 0.0F);
  std::vector<float> sorted(sizes.begin(), sizes.end());
  const auto middle =
      sorted.begin() + (std::ssize(sorted) + std::ranges::count(sorted, 0.0F) - 1) / 2;
  std::ranges::nth_element(sorted, middle);
  for (float& size : sizes) {
    const float factor =
        *middle > 0 ? size / std::clamp(size, *middle / kNear, *middle * kNear) : 1;
    size = std::bit_cast<float>(
        std::bit_cast<uint32_t>(1.5F * std::clamp(factor, 1 / kLargestFactor, kLargestFactor)) &
        0x7F800000U);
  }
}

}  // namespace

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
  return machine.fixed != nullptr && columns >= lanes &&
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
  profiled.prepare = [&count = machine.recomputed] { count = 0; };
  profiled.amend = [&count = machine.recomputed, share](const Invocation& /*at*/, Work& counted) {
    counted.recomputed_flops += 2 * share * static_cast<double>(count.exchange(0));
  };
}

FixedWeights::FixedWeights(const Machine& machine, int64_t matrices, int64_t depth, int64_t columns)
    : matrices_(matrices),
      depth_(depth),
      columns_(columns),
      lanes_(machine.simd.lanes),
      padded_columns_(RoundUp(columns, lanes_)),
      panel_columns_(machine.simd.panel_columns),
      block_depth_(RoundUp(CeilDivide(depth, CeilDivide(depth, 2 * machine.BlockDepth())), 32)),
      column_size_(FixedWords(depth) + CeilDivide(depth, block_depth_) * kStripHeaderRows),
      remainder_offset_(padded_columns_ * matrices * column_size_),
      // The guard reads a word's two factors together.
      factors_(matrices * depth + 1) {}

std::shared_ptr<const FixedWeights> FixedWeights::Quantize(const Machine& machine, int64_t matrices,
                                                           int64_t depth, int64_t columns,
                                                           PanelSource source) {
  auto weights = std::make_shared<FixedWeights>(FixedWeights(machine, matrices, depth, columns));
  const int64_t panel_size = matrices * depth * weights->Width(0);
  const Tensor scratch(DataType::kF32, {machine.pool.threads(), panel_size});
  if (!weights->ChooseFactors(machine, source, scratch.data<float>())) return nullptr;
  weights->words_ = AllocateWeights(machine, 2 * weights->remainder_offset_);
  std::atomic<bool> suits = true;
  machine.ForRanges(CeilDivide(columns, weights->panel_columns_), static_cast<double>(panel_size),
                    [&](int64_t begin, int64_t end, int thread) {
                      float* packed = scratch.data<float>() + thread * panel_size;
                      for (int64_t panel = begin; panel < end; ++panel) {
                        const int64_t column = panel * weights->panel_columns_;
                        source(column, packed);
                        weights->FillSpareLanes(column, source, packed);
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

// The guard judges whole vectors, so the spare lanes of the last repeat the columns before it.
void FixedWeights::FillSpareLanes(int64_t column, PanelSource source, float* packed) const {
  const int64_t width = Width(column);
  const int64_t spare = column + width - columns_;
  if (spare <= 0) return;
  const int64_t rows = matrices_ * depth_;
  const Tensor previous(DataType::kF32, {width == lanes_ ? rows : 0, panel_columns_});
  if (width == lanes_) source(column - panel_columns_, previous.data<float>());
  for (int64_t row = 0; row < rows; ++row) {
    float* end = packed + (row + 1) * width;
    const float* from =
        width == lanes_ ? previous.data<float>() + (row + 1) * panel_columns_ : end - lanes_;
    std::copy(from - spare, from, end - spare);
  }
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
