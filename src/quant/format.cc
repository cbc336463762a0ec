#include "quant/format.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace ridgeline::quant {
namespace {

constexpr int kClassesPerOctave = 16;

// How many values there are of each size, in rising order.
using Histogram = std::vector<std::pair<double, double>>;

// Most channels share one step, since a channel that was quiet in calibration may not stay so. Each
// of the loudest gets the root of its excess; its consumer's weights take the other half.
Channelwise EqualizingFactors(const Statistics& tensor, const QuantizeOptions& options) {
  constexpr double kLeastFactor = 1.0 / 32;
  std::vector<double> sorted = tensor.peaks().values;
  std::ranges::sort(sorted);
  if (sorted.back() == 0) return {{1}};
  const double usual = sorted[(sorted.size() - 1) * 9 / 10];
  return Combined(tensor.peaks(), {{usual}}, [&](double peak, double floor) {
    const double factor = std::sqrt(std::max(peak, floor) / sorted.back());
    return AllowedStep(std::max(factor, kLeastFactor), options);
  });
}

Histogram HistogramOf(std::span<const Statistics* const> tensors, const Channelwise& factors) {
  std::map<double, double> counts;
  for (const Statistics* tensor : tensors) {
    tensor->ForEachSize([&](size_t channel, double size, double count) {
      counts[std::round(std::log2(size / factors[channel]) * kClassesPerOctave)] += count;
    });
  }
  Histogram histogram;
  for (const auto& [place, count] : counts) {
    histogram.emplace_back(std::exp2(place / kClassesPerOctave), count);
  }
  return histogram;
}

double Percentile(const Histogram& histogram, double percent) {
  double left = 0;
  for (const auto& [size, count] : histogram) left += count * percent / 100;
  for (const auto& [size, count] : histogram) {
    left -= count;
    if (left <= 0 && size > 0) return size * std::exp2(0.5 / kClassesPerOctave);
  }
  return HUGE_VAL;
}

double SquaredError(const Histogram& histogram, double step, double greatest) {
  double error = 0;
  for (const auto& [size, count] : histogram) {
    const double clipped = std::max(size - greatest * step, 0.0);
    error += count * (clipped * clipped + std::min(size * size, step * step / 12));
  }
  return error;
}

double LeastErrorStep(const Histogram& histogram, double widest, double greatest,
                      const QuantizeOptions& options) {
  constexpr int kOctaves = 6;
  double best = AllowedStep(widest, options);
  double least_error = HUGE_VAL;
  for (int narrowing = 0; narrowing <= kOctaves * kClassesPerOctave; ++narrowing) {
    const double step =
        AllowedStep(widest * std::exp2(-1.0 * narrowing / kClassesPerOctave), options);
    const double error = SquaredError(histogram, step, greatest);
    if (error < least_error) std::tie(best, least_error) = std::pair(step, error);
  }
  return best;
}

}  // namespace

FixedPointFormat Format::Describe(std::string integers) const {
  FixedPointFormat format{std::move(integers), bits, is_signed};
  if (!step.uniform()) format.axis = step.axis;
  for (const double size : step.values) {
    format.radix.push_back(std::ilogb(1 / size));
    format.scale.push_back(std::ldexp(1 / size, -format.radix.back()));
  }
  return format;
}

double AllowedStep(double step, const QuantizeOptions& options) {
  step = std::clamp(step, 0x1p-80, 0x1p90);
  return options.power_of_two ? std::exp2(std::ceil(std::log2(step))) : static_cast<float>(step);
}

Format ByteFormat(std::span<const Statistics* const> tensors, bool by_channel,
                  const QuantizeOptions& options) {
  Format format{8, std::ranges::any_of(tensors, [](const Statistics* x) { return x->least < 0; })};
  const Channelwise factors =
      by_channel ? EqualizingFactors(*tensors[0], options) : Channelwise{{1}};
  double peak = 0;
  for (const Statistics* tensor : tensors) {
    peak = std::max(peak, std::ranges::max((tensor->peaks() / factors).values));
  }
  if (peak == 0) peak = 1;
  double step = peak / format.Greatest();
  if (options.range == QuantizeOptions::Range::kPercentile) {
    step = std::min(peak,
                    Percentile(HistogramOf(tensors, factors), options.percentile.value_or(99.99))) /
           format.Greatest();
  } else if (options.range == QuantizeOptions::Range::kLeastError) {
    step = LeastErrorStep(HistogramOf(tensors, factors), step, format.Greatest(), options);
  }
  format.step = Combined(factors, {{AllowedStep(step, options)}},
                         [&](double a, double b) { return AllowedStep(a * b, options); });
  return format;
}

}  // namespace ridgeline::quant
