#include "devices/cpu/winograd_plan.h"

#include <algorithm>
#include <span>

#include "devices/cpu/conv.h"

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
// Starting and storing a sum takes as long as this many steps of the depth.
constexpr int64_t kStepsPerSum = 4;

// For `rows` products with a matrix of this depth, which has `bytes` for each filter.
double ProductCycles(const Machine& machine, double rows, int64_t depth, int64_t filters,
                     int64_t bytes) {
  const auto columns = static_cast<double>(RoundUp(filters, machine.simd.lanes));
  const double multiplying =
      machine.ProductCycles(rows * static_cast<double>(depth + kStepsPerSum) * columns);
  const double reading = static_cast<double>(bytes) * columns / kBytesPerCycle;
  return std::max(multiplying, reading) + std::min(multiplying, reading) / 4;
}

// How much longer the products take for finishing the transform of the weights.
double SlowdownOf(WeightForm form, const Simd& simd) {
  if (form == WeightForm::kTransformed) return 1;
  // In multiply-adds for each weight, which a group of tiles shares.
  const double extra = form == WeightForm::kMixed ? 0.6 : 1.3;
  return 1 + extra / static_cast<double>(simd.winograd->group_tiles);
}

double CyclesOf(const Machine& machine, const WinogradPlan& plan, double tiles,
                const Shape& weights) {
  const auto& [scheme, form] = plan;
  const int64_t lanes = machine.simd.lanes;
  const int64_t depth = scheme.Depth(weights[1]);
  const double rows = tiles * static_cast<double>(scheme.positions());
  const int64_t vectors =
      scheme.phases * CeilDivide(depth / scheme.phases, lanes) + CeilDivide(weights[0], lanes);
  return ProductCycles(machine, rows * SlowdownOf(form, machine.simd), depth, weights[0],
                       depth * WeightBytes(form, scheme)) +
         rows * static_cast<double>(vectors) *
             (scheme.square() ? kSquareTransformCycles : kLineTransformCycles);
}

}  // namespace

// Larger tiles multiply less, but transform more, waste more at the edges, and have larger weights
// to read from memory. Squares of 6 measure no faster than 4, and cost a deep network 10 dB.
std::optional<WinogradPlan> PlanWinograd(const Machine& machine, const Conv& op,
                                         const Shape& weights, const Shape& image) {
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
      best_cycles = ProductCycles(machine, grid.output_pixels(), depth, weights[0],
                                  depth * int64_t{sizeof(float)});
    }
    const double cycles = CyclesOf(machine, {*scheme, form}, grid.tiles(), weights);
    if (cycles >= best_cycles) return;
    best = {*scheme, form};
    best_cycles = cycles;
  };
  consider(TileScheme::Line(op.window), WeightForm::kTransformed);
  consider(TileScheme::Square(op.window, 2), WeightForm::kTransformed);
  for (const WeightForm form : {WeightForm::kTransformed, WeightForm::kMixed, WeightForm::kTaps}) {
    consider(TileScheme::Square(op.window, 4), form);
  }
  return best;
}

Shape LikelyShape(const Window& window, const Fact& image) {
  const bool one_axis = std::ranges::count(window.kernel, 1) + 1 == std::ssize(window.kernel);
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
