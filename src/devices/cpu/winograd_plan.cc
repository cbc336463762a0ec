#include "devices/cpu/winograd_plan.h"

#include <algorithm>
#include <span>

#include "devices/cpu/conv.h"
#include "devices/cpu/fixed_point.h"

namespace ridgeline::cpu {
namespace {

constexpr int64_t kUsualSide = 32;
constexpr int64_t kUsualLength = 1024;  // Of the only axis that a window slides along.

// About how much faster Winograd is than direct convolution, with one vector of filters.
constexpr int64_t kWinogradGain = 2;
constexpr double kBytesPerCycle = 6;  // From memory to each busy core.
// For each vector at each position.
constexpr double kSquareTransformCycles = 5;
constexpr double kLineTransformCycles = 3;
// Placing a tile and starting its transforms.
constexpr double kTileCycles = 60;
// What fixed point takes beyond FixedRowCycles: a share of the time of f32, with its operands in
// the second cache, and cycles to set up each of Winograd's rows, which come a few at a time.
constexpr double kFixedExtraShare = 0.12;
constexpr double kFixedRowSetup = 30;
// Starting and storing a sum takes as long as this many steps of the depth.
constexpr int64_t kStepsPerSum = 4;

// For `rows` products with a matrix of this depth, which has `bytes` for each filter.
double ProductCycles(const Machine& machine, double rows, int64_t depth, int64_t filters,
                     int64_t bytes, bool fixed) {
  const int64_t columns = RoundUp(filters, machine.simd.lanes);
  const double plain = machine.ProductCycles(static_cast<double>((depth + kStepsPerSum) * columns));
  const double multiplying =
      rows * (fixed ? FixedRowCycles(machine, depth, filters) + kFixedExtraShare * plain : plain);
  const double reading = static_cast<double>(bytes * columns) / kBytesPerCycle;
  return std::max(multiplying, reading) + std::min(multiplying, reading) / 4;
}

double DirectCycles(const Machine& machine, double pixels, int64_t depth, int64_t filters,
                    bool may_round) {
  const bool fixed = may_round && IsWorthFixedPoint(machine, depth, filters);
  const auto bytes = static_cast<int64_t>(fixed ? sizeof(int16_t) : sizeof(float));
  return ProductCycles(machine, pixels, depth, filters, depth * bytes, fixed);
}

// How much longer the products take than their multiply-adds.
double SlowdownOf(WeightForm form, const Simd& simd, int64_t filters) {
  // Compact weights cost some multiply-adds each to finish, which a group of tiles shares.
  const auto group_tiles = static_cast<double>(simd.winograd->group_tiles);
  if (form == WeightForm::kMixed) return 1 + 0.6 / group_tiles;
  if (form == WeightForm::kTaps) return 1 + 1.3 / group_tiles;
  // A register tile of one vector has too few sums to keep the multipliers busy.
  return filters <= simd.lanes ? 1.4 : 1;
}

double CyclesOf(const Machine& machine, const Conv& op, const WinogradPlan& plan, double tiles,
                const Shape& weights) {
  const auto& [scheme, form] = plan;
  const int64_t lanes = machine.simd.lanes;
  const int64_t depth = scheme.Depth(weights[1]);
  const double rows = tiles * static_cast<double>(scheme.positions());
  // Neighbouring lines share all but a stride of their columns.
  const int64_t read =
      scheme.columns > 1 ? depth / scheme.columns * op.window.strides.back() : depth;
  const int64_t vectors = CeilDivide(read, lanes) + CeilDivide(weights[0], lanes);
  const bool fixed = form == WeightForm::kFixedPoint;
  const double transforming = static_cast<double>(vectors) *
                              (scheme.square() ? kSquareTransformCycles : kLineTransformCycles);
  return ProductCycles(machine, rows * SlowdownOf(form, machine.simd, weights[0]), depth,
                       weights[0], depth * WeightBytes(form, scheme), fixed) +
         rows * (transforming + (fixed ? kFixedRowSetup : 0)) + tiles * kTileCycles;
}

bool HasOneLongAxis(const Window& window) {
  return std::ranges::count(window.kernel, 1) + 1 == std::ssize(window.kernel);
}

}  // namespace

// Larger tiles multiply less, but transform more, waste more at the edges, and have larger weights
// to read from memory. Squares of 6 measure no faster than 4, and cost a deep network 10 dB.
std::optional<WinogradPlan> PlanWinograd(const Machine& machine, const Conv& op,
                                         const Shape& weights, const Shape& image,
                                         Rounding rounding) {
  const int64_t depth = ElementCount(std::span(weights).subspan(1));
  if (op.groups > 1 ||
      IsNarrow(machine.simd, depth, weights[0] * kWinogradGain, DenseRunLength(op, weights))) {
    return std::nullopt;
  }
  std::optional<WinogradPlan> best;
  double best_cycles = 0;
  const auto consider = [&](const std::optional<TileScheme>& scheme, WeightForm form) {
    if (!scheme) return;
    const TileGrid grid(op.window, image, *scheme);
    if (!best) {
      best_cycles = DirectCycles(machine, grid.output_pixels(), depth, weights[0],
                                 rounding != Rounding::kNone);
    }
    const double cycles = CyclesOf(machine, op, {*scheme, form}, grid.tiles(), weights);
    if (cycles >= best_cycles) return;
    best = {*scheme, form};
    best_cycles = cycles;
  };
  const auto line = TileScheme::Line(op.window, weights[1]);
  const auto small = TileScheme::Square(op.window, 2);
  const auto large = TileScheme::Square(op.window, 4);
  for (const auto& scheme : {line, small, large}) consider(scheme, WeightForm::kTransformed);
  consider(large, WeightForm::kMixed);
  consider(large, WeightForm::kTaps);
  // A line is as noisy as a large square, and saves less.
  for (const auto& scheme : {small, large ? large : line}) {
    if (rounding == Rounding::kAny && scheme &&
        IsWorthFixedPoint(machine, scheme->Depth(weights[1]), weights[0])) {
      consider(scheme, WeightForm::kFixedPoint);
    }
  }
  return best;
}

bool IsOpenSequence(const Window& window, const Fact& image) {
  if (!HasOneLongAxis(window)) return false;
  const auto axis =
      static_cast<size_t>(std::ranges::max_element(window.kernel) - window.kernel.begin());
  return !image.shape || axis + 2 >= image.dims().size() || !image.dims()[axis + 2].known();
}

Shape LikelyShape(const Window& window, const Fact& image) {
  const bool one_axis = HasOneLongAxis(window);
  Shape shape = {1, 1};
  for (size_t axis = 0; axis < window.rank(); ++axis) {
    const int64_t usual = !one_axis ? kUsualSide : window.kernel[axis] > 1 ? kUsualLength : 1;
    shape.push_back(std::max(usual, window.kernel[axis] * window.dilations[axis]));
  }
  if (!image.shape || image.dims().size() != shape.size()) return shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (image.dims()[axis].known()) shape[axis] = image.dims()[axis].value();
  }
  return shape;
}

}  // namespace ridgeline::cpu
