#include "devices/cpu/balance.h"

#include <algorithm>
#include <cmath>

namespace ridgeline::cpu {
namespace {

// A step whose weights are smaller than this share of the largest step's counts as unused.
constexpr float kSmallestFactor = 0x1p-40F;

constexpr int64_t kSampledColumns = 128;

// Outliers in a row are found by comparing its lanes.
constexpr int64_t kMinLanes = 8;

// Below this, preparing the rows and correcting the sums costs more than pairing saves.
bool IsWorthPairing(int64_t depth, int64_t columns) { return depth >= 96 && columns >= 96; }

// The power of two nearest the weights' size at each step, judged by the first columns. Every other
// pair gets a minus sign, so that a0 a1 does not add up where all activations are positive.
std::vector<float> ChooseFactors(const Simd& simd, const float* packed, int64_t depth,
                                 int64_t columns) {
  std::vector<float> factors(depth);
  for (int64_t column = 0; column < std::min(columns, kSampledColumns);
       column += simd.panel_columns) {
    simd.measure_panel(packed + column * depth, depth,
                       std::min(columns - column, simd.panel_columns), factors.data());
  }
  const float largest = simd.reduce_row(Reduce::Kind::kMax, factors.data(), depth);
  for (int64_t k = 0; k < depth; ++k) {
    const float share =
        std::isnormal(largest) ? std::max(factors[k] / largest, kSmallestFactor) : 1;
    factors[k] = std::ldexp(k % (2 * kPairedSteps) == 0 ? -1.0F : 1.0F, std::ilogb(share * 1.5F));
  }
  return factors;
}

}  // namespace

std::shared_ptr<const Balance> Balance::Apply(const Machine& machine, float* packed, int64_t depth,
                                              int64_t columns) {
  const Simd& simd = machine.simd;
  if (!machine.pairs_products || simd.lanes < kMinLanes || !IsWorthPairing(depth, columns))
    return nullptr;
  auto balance = std::make_shared<Balance>();
  balance->block_depth_ =
      RoundUp(CeilDivide(depth, CeilDivide(depth, machine.BlockDepth())), kPairedSteps * 16);
  balance->blocks_ = CeilDivide(depth, balance->block_depth_);
  balance->factors_ = ChooseFactors(simd, packed, depth, columns);
  const auto unused = [](float factor) { return std::abs(factor) == kSmallestFactor; };
  if (std::ranges::count_if(balance->factors_, unused) > depth / 2) return nullptr;
  balance->terms_.resize(balance->blocks_ * CeilDivide(columns, simd.panel_columns));
  const auto cycles = static_cast<double>(balance->block_depth_ * 16);
  machine.ForRanges(std::ssize(balance->terms_), cycles, [&](int64_t begin, int64_t end, int) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t column = index / balance->blocks_ * simd.panel_columns;
      const int64_t start = index % balance->blocks_ * balance->block_depth_;
      const int64_t width = std::min(simd.panel_columns, columns - column);
      simd.balance_panel(packed + column * depth + start * RoundUp(width, simd.lanes),
                         std::min(balance->block_depth_, depth - start), width,
                         balance->factors() + start, kSmallestFactor, balance->terms_[index]);
    }
  });
  return balance;
}

}  // namespace ridgeline::cpu
