// The products of F(4, 3) on compact weights, whose transform is finished in registers.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/winograd_compact.cc"
#include <hwy/foreach_target.h>

#include <array>
#include <utility>

#include "base/arithmetic.h"
#include "devices/cpu/simd/winograd-inl.h"
#include "devices/cpu/simd/winograd.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

// With the points p = 1 / sqrt 2 and 2 p, and t = p g1, the six positions of three
// taps are these multiples of g0, (g0 + g2 / 2) +- t, (g0 / 2 + g2) +- t and g2:
constexpr const auto& kTable = kCoefficients<4>;
constexpr float kCompactScales[kCompactSide] = {1 / kTable.all[0],        kTable.weights[0][0],
                                                kTable.weights[0][0],     2 * kTable.weights[1][0],
                                                2 * kTable.weights[1][0], 1};
constexpr float kPoint = kTable.powers[0][1];
constexpr int kGroupTiles = kHas32Registers ? 4 : 2;

// The same down the window: a row of positions is one row of taps, plus `middle` times the middle
// row, plus half of another. If `middle` is zero, it is the first alone.
struct RowMix {
  int kept;
  int halved;
  float middle;
};
constexpr RowMix kRowMixes[kCompactSide] = {
    {0}, {0, 2, kPoint}, {0, 2, -kPoint}, {2, 0, kPoint}, {2, 0, -kPoint}, {2}};

HWY_INLINE Vector MixRows(const float* kept, const float* middle, const float* halved,
                          Vector factor) {
  return hn::MulAdd(Read(halved), Splat(0.5F), hn::MulAdd(Read(middle), factor, Read(kept)));
}

void CompactWeights(const float* taps, int64_t depth, bool mix, float* packed) {
  for (int64_t k = 0; k < depth; ++k, taps += 9 * kLanes) {
    for (int64_t column = 0; column < 3; ++column) {
      const auto tap = [&](int64_t row) { return taps + (row * 3 + column) * kLanes; };
      const Vector scale = Splat(column == 1 ? kPoint : 1);
      for (int64_t row = 0; row < (mix ? kCompactSide : 3); ++row) {
        const auto [kept, halved, middle] = mix ? kRowMixes[row] : RowMix{static_cast<int>(row)};
        const Vector value =
            middle == 0 ? Read(tap(kept)) : MixRows(tap(kept), tap(1), tap(halved), Splat(middle));
        const int64_t place = mix ? row * depth + k : k * 3 + row;
        Write(hn::Mul(value, scale), packed + (place * 3 + column) * kLanes);
      }
    }
  }
}

// One row of positions of one group of tiles, over a part of the depth.
struct RowStep {
  const float* inputs;
  const float* weights;  // Its first three taps. With mixing, those of the window's first row.
  int64_t weight_stride;
  int64_t depth;
  int row;
  bool accumulates;
  float* products;
  int64_t position_stride;
  int64_t tile_stride;
  const char* prefetch;
  int64_t prefetch_step;
};

template <int kTiles, bool kMixes, int kNarrowPeriod = kGroupTiles + 1>
HWY_NOINLINE void MultiplyRow(const RowStep& step) {
  Vector sums[kCompactSide][kTiles];
  RIDGELINE_UNROLL
  for (int i = 0; i < kCompactSide * kTiles; ++i) sums[i / kTiles][i % kTiles] = Zeros();
  const RowMix mix = kRowMixes[step.row];
  const Vector factor = Splat(mix.middle);
  const int64_t weight_stride = step.weight_stride;
  const float* kept = step.weights + (kMixes ? mix.kept * 3 * kLanes : 0);
  const float* middle = step.weights + 3 * kLanes;
  const float* halved = step.weights + mix.halved * 3 * kLanes;
  const char* prefetch = step.prefetch;
  const int64_t prefetch_step = step.prefetch_step;
  const float* a = step.inputs;
  const auto add = [&](int position, Vector weight) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    RIDGELINE_UNROLL
    for (int m = 0; m < kTiles; ++m) {
      if (position + 1 == kCompactSide && (m + 1) % kNarrowPeriod == 0) continue;
      const Vector value = Splat(a[(position * kGroupTiles + m) * kLanes]);
      sums[position][m] = InRegister(hn::MulAdd(value, weight, sums[position][m]));
    }
  };
  const auto tap = [&](int64_t i) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    if constexpr (!kMixes) return InRegister(Read(kept + i * kLanes));
    return InRegister(MixRows(kept + i * kLanes, middle + i * kLanes, halved + i * kLanes, factor));
  };
  for (int64_t left = step.depth; left > 0; left -= kLanes) {
    for (const float* end = a + std::min(left, kLanes); a != end; ++a) {
      const Vector first = tap(0);
      const Vector last = tap(2);
      const Vector odd = tap(1);
      add(0, first);
      add(5, last);
      const Vector even[2] = {hn::MulAdd(last, Splat(0.5F), first),
                              hn::MulAdd(first, Splat(0.5F), last)};
      RIDGELINE_UNROLL
      for (int pair = 0; pair < 2; ++pair) {
        add(2 * pair + 1, hn::Add(even[pair], odd));
        add(2 * pair + 2, hn::Sub(even[pair], odd));
      }
      kept += weight_stride;
      middle += weight_stride;
      halved += weight_stride;
      __builtin_prefetch(prefetch, 0, 2);
      __builtin_prefetch(prefetch + 64, 0, 2);
      prefetch += prefetch_step;
    }
    a += (kCompactSide * kGroupTiles - 1) * kLanes;
  }
  RowStep out = step;
  RIDGELINE_UNROLL
  for (int position = 0; position < kCompactSide; ++position) {
    const Vector scale = Splat(kCompactScales[out.row] * kCompactScales[position]);
    float* first = Step(out.products, out.position_stride);
    RIDGELINE_UNROLL
    for (int m = 0; m < kTiles; ++m) {
      float* to = Step(first, out.tile_stride);
      Write(hn::MulAdd(sums[position][m], scale, out.accumulates ? Read(to) : Zeros()), to);
    }
  }
}

template <bool kMixes, int... kCounts>
auto ChooseRow(int64_t tiles, int64_t narrow_period,
               std::integer_sequence<int, kCounts...> /*counts*/) {
  if (tiles >= kGroupTiles && narrow_period == 2) return MultiplyRow<kGroupTiles, kMixes, 2>;
  if (tiles >= kGroupTiles && narrow_period == kGroupTiles) {
    return MultiplyRow<kGroupTiles, kMixes, kGroupTiles>;
  }
  static constexpr std::array kRows = {MultiplyRow<kCounts + 1, kMixes>...};
  return kRows[std::min<int64_t>(kGroupTiles, tiles) - 1];
}

void MultiplyCompact(const CompactProduct& product) {
  constexpr auto kCounts = std::make_integer_sequence<int, kGroupTiles>();
  // All six rows read the same unmixed taps, so those come in parts that fit the first cache.
  constexpr int64_t kUnmixedDepth = 32;
  const int64_t part = product.mixed ? product.depth : kUnmixedDepth;
  const int64_t groups = CeilDivide(product.tiles, kGroupTiles);
  RowStep step{.weight_stride = (product.mixed ? 3 : 9) * kLanes,
               .position_stride = product.products_layout.position_stride,
               .tile_stride = product.products_layout.tile_stride};
  const int64_t step_bytes = (product.mixed ? 6 : 3) * kLanes * int64_t{sizeof(float)} / 2;
  step.prefetch_step = CeilDivide(step_bytes, groups);
  for (int64_t start = 0; start < product.depth; start += part) {
    step.depth = std::min(part, product.depth - start);
    step.accumulates = start > 0;
    for (step.row = 0; step.row < kCompactSide; ++step.row) {
      const bool mixes = !product.mixed && kRowMixes[step.row].middle != 0;
      step.weights =
          product.weights + (product.mixed ? step.row * part : start) * step.weight_stride;
      if (product.mixed || step.row == 0) {
        step.prefetch = reinterpret_cast<const char*>(step.weights + part * step.weight_stride);
      }
      if (!product.mixed && !mixes) step.weights += kRowMixes[step.row].kept * 3 * kLanes;
      const int64_t tiles = step.row + 1 < kCompactSide ? product.tiles : product.tall_tiles;
      for (int64_t tile = 0; tile < tiles; tile += kGroupTiles) {
        const PositionLayout& in = product.inputs_layout;
        const PositionLayout& out = product.products_layout;
        step.inputs = product.inputs + in.TileOffset(tile) + step.row * in.row_stride +
                      start / kLanes * in.vector_stride;
        step.products = product.products + out.TileOffset(tile) + step.row * out.row_stride;
        product.upcoming->Issue();
        const auto multiply = mixes
                                  ? ChooseRow<true>(tiles - tile, product.narrow_period, kCounts)
                                  : ChooseRow<false>(tiles - tile, product.narrow_period, kCounts);
        multiply(step);
        step.prefetch += step.prefetch_step * step.depth;
      }
    }
  }
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddCompactWinogradKernels<HWY_TARGET>(WinogradKernels& kernels) {
  kernels.group_tiles = HWY_NAMESPACE::kGroupTiles;
  kernels.compact_weights = HWY_NAMESPACE::CompactWeights;
  kernels.multiply_compact = HWY_NAMESPACE::MultiplyCompact;
}
