// Balancing the operands of paired products, as devices/cpu/balance.h describes.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/balance.cc"
#include <hwy/foreach_target.h>

#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "base/arithmetic.h"
#include "devices/cpu/simd/row_block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kMaxPanelVectors = kMaxPanelColumns / kLanes;

// The largest power of two that is at most `x`, for a normal x > 0; zero for zero.
HWY_INLINE Vector PowerBelow(Vector x) {
  return hn::And(x, Splat(std::numeric_limits<float>::infinity()));
}

// The mean size of each column of a vector-wide strip, with row k times multiplier(k).
template <class Multiplier>
HWY_INLINE Vector MeanSize(const float* strip, int64_t depth, int64_t width, int64_t count,
                           const Multiplier& multiplier) {
  Vector sum = Zeros();
  for (int64_t k = 0; k < depth; ++k) {
    sum = hn::Add(sum, hn::Abs(hn::Mul(Read(strip + k * width), multiplier(k))));
  }
  return hn::IfThenElseZero(hn::FirstN(Floats(), count),
                            hn::Div(sum, Splat(static_cast<float>(depth))));
}

void MeasurePanel(const float* panel, int64_t depth, int64_t columns, float* sizes) {
  const int64_t vectors = CeilDivide(columns, kLanes);
  const auto count = [&](int64_t n) { return std::min(kLanes, columns - n * kLanes); };
  Vector weights[kMaxPanelVectors];
  for (int64_t n = 0; n < vectors; ++n) {
    const Vector mean = MeanSize(panel + n * kLanes, depth, vectors * kLanes, count(n),
                                 [](int64_t /*k*/) HWY_ATTR { return Splat(1); });
    weights[n] = hn::IfThenElseZero(hn::Gt(mean, Splat(0x1p-100F)), hn::Div(Splat(1), mean));
  }
  for (int64_t k = 0; k < depth; ++k) {
    Vector sum = Zeros();
    for (int64_t n = 0; n < vectors; ++n) {
      sum =
          hn::MulAdd(hn::Abs(Read(panel + (k * vectors + n) * kLanes, count(n))), weights[n], sum);
    }
    sizes[k] += Total(sum);
  }
}

void RaiseSmallFactors(const float* panel, int64_t depth, int64_t columns, float* factors) {
  const int64_t width = RoundUp(columns, kLanes);
  for (int64_t column = 0; column < columns; column += kLanes) {
    const int64_t count = std::min(kLanes, columns - column);
    const Vector mean = MeanSize(panel + column, depth, width, count, [&](int64_t k) HWY_ATTR {
      return Splat(1 / std::max(factors[k], 1.0F));
    });
    const Vector unit = hn::IfThenElseZero(hn::Gt(mean, Splat(0x1p-100F)), Splat(0.125F) / mean);
    for (int64_t k = 0; k < depth; ++k) {
      if (factors[k] >= 1) continue;
      const Vector least = hn::Abs(Read(panel + k * width + column, count)) * unit;
      while (factors[k] < 1 && !hn::AllFalse(Floats(), hn::Gt(least, Splat(factors[k])))) {
        factors[k] *= 2;
      }
    }
  }
}

// Balances one vector-wide strip of a panel. Returns whether its columns are dense and finite.
HWY_INLINE bool BalanceStrip(float* strip, int64_t depth, int64_t width, int64_t count,
                             const float* factors, float unused_factor, float* scales,
                             float* products) {
  const auto inverse = [&](int64_t k) HWY_ATTR { return Splat(1 / factors[k]); };
  const Vector mean = MeanSize(strip, depth, width, count, inverse);
  const auto usable = hn::And(hn::Ge(mean, Splat(0x1p-120F)), hn::Lt(mean, Splat(0x1p60F)));
  const Vector scale = hn::IfThenElse(usable, PowerBelow(hn::Mul(mean, Splat(1.5F))), Splat(1));
  const Vector multiplier = hn::Div(Splat(1), scale);
  // Counts the weights that are negligible beside the rest of their column. A step that seemed
  // unused in the sampled columns may be, but must then be here too.
  Vector faults = Zeros();
  // Summed by Kahan's method: an error here would be the same in every row, and so act as a bias.
  Vector product = Zeros();
  Vector excess = Zeros();
  Vector previous = Zeros();
  for (int64_t k = 0; k < depth; ++k) {
    const Vector weight = hn::Mul(hn::Mul(Read(strip + k * width), inverse(k)), multiplier);
    Write(weight, strip + k * width);
    const auto negligible = hn::Lt(hn::Abs(weight), Splat(0x1p-8F));
    faults =
        hn::Add(faults, std::abs(factors[k]) > unused_factor
                            ? hn::IfThenElseZero(negligible, Splat(1))
                            : hn::IfThenZeroElse(negligible, Splat(static_cast<float>(depth))));
    if (k % kPairedSteps == 1 && k + 1 < depth) {
      const Vector term = hn::MulSub(previous, weight, excess);
      const Vector before = std::exchange(product, hn::Add(product, term));
      excess = hn::Sub(hn::Sub(product, before), term);
    }
    previous = weight;
  }
  const auto empty = hn::Lt(mean, Splat(0x1p-120F));
  Write(hn::IfThenZeroElse(empty, scale), scales);
  Write(product, products);
  const auto dense = hn::And(usable, hn::Le(faults, Splat(static_cast<float>(depth) / 8)));
  return hn::AllTrue(Floats(), hn::Or(dense, empty));
}

void BalancePanel(float* panel, int64_t depth, int64_t columns, const float* factors,
                  float unused_factor, ColumnTerms& terms) {
  const int64_t width = RoundUp(columns, kLanes);
  terms.pairs = true;
  for (int64_t n = 0; n < columns; n += kLanes) {
    terms.pairs &= BalanceStrip(panel + n, depth, width, std::min(kLanes, columns - n), factors,
                                unused_factor, terms.scales + n, terms.products + n);
  }
}

// The sum of a row's `squares`, or infinity if a few outliers dwarf several of its lanes. Pairing
// would add the outliers' rounding error even to columns that give them no weight.
HWY_INLINE float SumUnlessSpiked(Vector squares) {
  const float sum = Total(squares);
  const auto dwarfed = hn::And(hn::Gt(squares, Zeros()), hn::Lt(squares, Splat(sum * 0x1p-18F)));
  const auto count = static_cast<int64_t>(hn::CountTrue(Floats(), dwarfed));
  return 4 * count >= kLanes ? std::numeric_limits<float>::infinity() : sum;
}

// 1 at the first step of each pair.
constexpr auto kPairStarts = [] {
  std::array<float, kPairedSteps* kLanes> starts = {};
  for (size_t k = 0; k < starts.size(); k += kPairedSteps) starts[k] = 1;
  return starts;
}();

// Scales a gathered row to a root mean square near 1.
HWY_INLINE RowTerms ScaleRow(float* row, int64_t depth, float squares) {
  if (!(squares > 0x1p-80F && squares < 0x1p80F)) {
    const bool zero = squares == 0 && std::all_of(row, row + depth, [](float x) { return x == 0; });
    return {.scale = zero ? 0.0F : 1.0F, .product = 0, .pairs = zero};
  }
  const Vector scale = PowerBelow(Splat(std::sqrt(squares * 2 / static_cast<float>(depth))));
  const Vector multiplier = hn::Div(Splat(1), scale);
  // The last steps are plain if they do not make a whole set.
  const float unpaired = depth % kPairedSteps == 2 ? row[depth - 2] * row[depth - 1] : 0;
  Vector products[kPairedSteps] = {Zeros(), Zeros(), Zeros()};
  for (int64_t k = 0; k < depth;) {
    RIDGELINE_UNROLL
    for (int phase = 0; phase < kPairedSteps; ++phase, k += kLanes) {
      if (k >= depth) break;
      const Vector value = Read(row + k);
      products[phase] = hn::MulAdd(value, Read(row + k + 1), products[phase]);
      Write(hn::Mul(value, multiplier), row + k);
    }
  }
  Vector sum = Zeros();
  RIDGELINE_UNROLL
  for (int phase = 0; phase < kPairedSteps; ++phase) {
    sum = hn::MulAdd(products[phase], Read(&kPairStarts[phase * kLanes]), sum);
  }
  const float factor = hn::GetLane(multiplier);
  return {hn::GetLane(scale), (Total(sum) - unpaired) * factor * factor, true};
}

// Rows go in small groups: by the time one is scaled, its stores have reached the cache.
void BalanceRows(const RowBlock& block, float* out, RowTerms* terms) {
  constexpr int64_t kGroup = 4;
  const RowGatherer gatherer(block);
  const float* factors = block.factors;
  for (int64_t group = 0; group < block.count; group += kGroup) {
    const int64_t end = std::min(block.count, group + kGroup);
    float squares[kGroup];
    for (int64_t row = group; row < end; ++row) {
      Vector parts[2] = {Zeros(), Zeros()};
      gatherer.Gather(row, kGroup, out + row * kBalancedStride,
                      [&](Vector given, int64_t step, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
                        const Vector value = hn::Mul(given, Read(factors + step, count));
                        parts[0] = std::exchange(parts[1], hn::MulAdd(value, value, parts[0]));
                        return value;
                      });
      squares[row - group] = SumUnlessSpiked(hn::Add(parts[0], parts[1]));
    }
    for (int64_t row = group; row < end; ++row) {
      terms[row] = ScaleRow(out + row * kBalancedStride, block.depth, squares[row - group]);
    }
  }
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddBalanceKernels<HWY_TARGET>(Simd& simd) {
  simd.raise_small_factors = HWY_NAMESPACE::RaiseSmallFactors;
  simd.measure_panel = HWY_NAMESPACE::MeasurePanel;
  simd.balance_panel = HWY_NAMESPACE::BalancePanel;
  simd.balance_rows = HWY_NAMESPACE::BalanceRows;
}
