#include "quant/tables.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "quant/functions.h"

namespace ridgeline::quant {
namespace {

constexpr int32_t kHalfRange = 32768;

// A function at each int16, and at 32768.
class Curve {
 public:
  Curve(const Layer& layer, double input_step) {
    std::vector<float> points;
    for (int32_t x = -kHalfRange; x <= kHalfRange; ++x) {
      points.push_back(static_cast<float>(x * input_step));
    }
    values_ = EvaluateFunction(layer.function, layer.inputs[0],
                               Tensor::From({std::ssize(points)}, points))
                  .ToVector<float>();
    std::ranges::replace_if(
        values_, [](float y) { return std::isnan(y); }, 0);
    for (const double y : values_) range_ = std::max(range_, std::abs(y));
  }

  double range() const { return Saturated(range_); }
  // Says that all values beyond this size come to the same.
  void Limit(double size) { limit_ = size; }
  double Saturated(double y) const { return std::clamp(y, -limit_, limit_); }
  double At(int32_t x) const { return Saturated(values_[x + kHalfRange]); }

 private:
  std::vector<float> values_;
  double range_ = 0;
  double limit_ = FLT_MAX;
};

FittedTable Sampled(const Curve& curve, const Lookup& op, int index_bits, double unit) {
  FittedTable table{op, {}, unit};
  const int32_t reach = 1 << (index_bits + op.fraction_bits - 1);
  for (int32_t x = -reach; x <= reach; x += 1 << op.fraction_bits) {
    const double entry = std::nearbyint(curve.At(x) / unit) - (op.adds_relu ? std::max(x, 0) : 0);
    table.entries.push_back(static_cast<int16_t>(std::clamp<double>(entry, INT16_MIN, INT16_MAX)));
  }
  return table;
}

// The root mean square, as if all of it fell within the table, where most inputs do.
double ErrorOf(const Curve& curve, const FittedTable& table) {
  constexpr int32_t kSpacing = 13;
  double squares = 0;
  for (int32_t x = -kHalfRange; x < kHalfRange; x += kSpacing) {
    const double y = table.op.At(table.entries, static_cast<int16_t>(x)) * table.unit;
    const double error = curve.Saturated(y) - curve.At(x);
    // Rounding alone would count against the narrow tables.
    squares += std::pow(std::max(std::abs(error) - table.unit / 2, 0.0), 2);
  }
  const auto width = static_cast<double>((table.entries.size() - 1) << table.op.fraction_bits);
  return table.unit / 4 + std::sqrt(squares * kSpacing / width);
}

}  // namespace

FittedTable FitTable(const Scheme& scheme, size_t index) {
  const Layer& layer = scheme.layers[index];
  const double input_step = scheme.Stored(layer.inputs[0]).step[0];
  const Format& output = scheme.Stored(layer.output);
  const auto before_gain = [&](const Channelwise& size) {
    return Combined(size, layer.gain, [](double a, double b) { return a / std::abs(b); }).values;
  };
  Curve curve(layer, input_step);
  if (layer.addend == nullptr) {
    // The entries need no more range than the layer's result has.
    curve.Limit(std::ranges::max(
        before_gain(Combined(output.step * Channelwise{{output.Greatest() + 1}}, layer.offset,
                             [](double a, double b) { return a + std::abs(b); }))));
  }
  const double unit = AllowedStep(curve.range() / INT16_MAX, scheme.options);
  const double tolerance = std::max(1.5 * unit, std::ranges::min(before_gain(output.step)) / 16);
  FittedTable best;
  double least_error = HUGE_VAL;
  for (int index_bits = 8; index_bits <= 12 && least_error > tolerance; index_bits += 2) {
    for (int bits = 1; bits + index_bits <= 16; ++bits) {
      for (const bool adds_relu : {false, true}) {
        FittedTable table =
            Sampled(curve, Lookup(bits, adds_relu), index_bits, adds_relu ? input_step : unit);
        const double error = ErrorOf(curve, table);
        if (error < least_error) std::tie(best, least_error) = std::pair(std::move(table), error);
      }
    }
  }
  return best;
}

}  // namespace ridgeline::quant
