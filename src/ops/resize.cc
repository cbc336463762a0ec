// The geometry of Resize: its output shape and its tables.
#include "ops/resize.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "base/strides.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

constexpr double kMaxSize = 0x1p48;

struct AxisGeometry {
  int64_t input = 0;
  int64_t output = 0;
  // The scale is a fraction, so that a coordinate halfway between two inputs comes out exact.
  double numerator = 1;
  double denominator = 1;
  double region_begin = 0;
  double region_end = 1;

  double scale() const { return numerator / denominator; }
};

Axes ResizedAxes(const Resize& resize, size_t rank) {
  return resize.axes.empty() ? RowMajorOrder(rank) : NormalizeAxes(resize.axes, rank);
}

void RequireLength(const char* name, const Fact& list, size_t length) {
  RIDGELINE_REQUIRE(
      !list.shape || (list.rank() == 1 && !Conflict(list.dims()[0], static_cast<int64_t>(length))),
      "{} must be a list of {} values, not {}", name, length, list.ToString());
}

// floor(size * scale). The product is rounded to float32 like the scale: 10 * 0.7f gives 7.
Dim ScaledSize(const Dim& size, float scale) {
  RIDGELINE_REQUIRE(scale > 0 && scale < kMaxSize, "scale {} must be positive and below 2^48",
                    scale);
  if (scale == std::floor(scale)) return size * static_cast<int64_t>(scale);
  if (int exponent = 0; std::frexp(scale, &exponent) == 0.5F && scale * kMaxSize > 1) {
    return FloorDivide(size, int64_t{1} << (1 - exponent));
  }
  if (!size.known()) return Dim::Unknown();
  const float product = static_cast<float>(size.value()) * scale;
  RIDGELINE_REQUIRE(product < kMaxSize, "scale {} makes the output too large", scale);
  return static_cast<int64_t>(product);
}

// Gives every axis the smallest, or largest, of their scales.
void ShareScale(std::vector<AxisGeometry>& axes, bool smallest) {
  for (const AxisGeometry& axis : axes) {
    RIDGELINE_REQUIRE(axis.input > 0, "an empty input has no aspect ratio to keep");
  }
  const AxisGeometry shared = smallest ? std::ranges::min(axes, {}, &AxisGeometry::scale)
                                       : std::ranges::max(axes, {}, &AxisGeometry::scale);
  for (AxisGeometry& axis : axes) {
    axis.numerator = shared.numerator;
    axis.denominator = shared.denominator;
    const double size = static_cast<double>(axis.input) * axis.numerator / axis.denominator;
    RIDGELINE_REQUIRE(size < kMaxSize, "keeping the aspect ratio makes the output too large");
    axis.output = std::llround(size);
  }
}

// `inputs` has the sizes of the resized axes.
std::vector<AxisGeometry> GeometryOf(const Resize& resize, const Shape& inputs,
                                     const Tensor& target) {
  const Tensor list = target.Contiguous();
  const bool sized = list.type() == DataType::kI64;
  std::vector<AxisGeometry> axes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (sized) {
      const int64_t size = list.data<int64_t>()[i];
      RIDGELINE_REQUIRE(size >= 0 && (inputs[i] > 0 || size == 0),
                        "cannot resize an axis of size {} to {}", inputs[i], size);
      axes.push_back({inputs[i], size, static_cast<double>(size), static_cast<double>(inputs[i])});
    } else {
      const float scale = list.data<float>()[i];
      axes.push_back({inputs[i], ScaledSize(inputs[i], scale).value(), scale});
    }
  }
  if (sized && resize.aspect != Resize::Aspect::kStretch && !axes.empty()) {
    ShareScale(axes, resize.aspect == Resize::Aspect::kNotLarger);
  }
  return axes;
}

Dims OutputSizes(const Resize& resize, const Dims& inputs, const Fact& target) {
  Dims sizes;
  const auto known = KnownValues(inputs);
  if (known && target.is_constant()) {
    for (const AxisGeometry& axis : GeometryOf(resize, *known, target.constant)) {
      sizes.emplace_back(axis.output);
    }
  } else if (target.type == DataType::kF32 && target.is_constant()) {
    for (const float scale : target.constant.ToVector<float>()) {
      sizes.push_back(ScaledSize(inputs[sizes.size()], scale));
    }
  } else if (target.contents && resize.aspect == Resize::Aspect::kStretch) {
    sizes = *target.contents;
  }
  while (sizes.size() < inputs.size()) sizes.push_back(Dim::Unknown());
  for (const Dim& size : sizes) {
    RIDGELINE_REQUIRE(!size.known() || size.value() >= 0, "cannot resize an axis to {}",
                      size.value());
  }
  return sizes;
}

// A float32 scale or region only approximates the one that was meant. So a coordinate that is
// within the rounding error of `magnitude` from a whole or half is taken to be that: 3 / 0.6f is 5.
double Snap(double coordinate, double magnitude) {
  const double snapped = std::round(2 * coordinate) / 2;
  return std::abs(coordinate - snapped) <= magnitude * 0x1p-24 ? snapped : coordinate;
}

// position / scale.
double Unscale(const AxisGeometry& axis, double position) {
  const double result = position * axis.denominator / axis.numerator;
  return axis.numerator == std::floor(axis.numerator) ? result : Snap(result, result);
}

double SourceCoordinate(Resize::Coordinates coordinates, const AxisGeometry& axis,
                        double position) {
  using enum Resize::Coordinates;
  const auto input = static_cast<double>(axis.input);
  const auto output = static_cast<double>(axis.output);
  const double center = Unscale(axis, position + 0.5);
  switch (coordinates) {
    case kHalfPixel:
      return center - 0.5;
    case kHalfPixelSymmetric:
      return (input - Unscale(axis, output)) / 2 + center - 0.5;
    case kPytorchHalfPixel:
      return output > 1 ? center - 0.5 : 0;
    case kAlignCorners:
      return output > 1 ? position * (input - 1) / (output - 1) : 0;
    case kAsymmetric:
      return Unscale(axis, position);
    case kUnshiftedHalfPixel:
      return center;
    case kCrop:
      break;
  }
  const double fraction = output > 1 ? position / (output - 1) : 0.5;
  const double magnitude = std::max(std::abs(axis.region_begin), std::abs(axis.region_end));
  return Snap(std::lerp(axis.region_begin, axis.region_end, fraction) * (input - 1),
              magnitude * (input - 1));
}

double RoundCoordinate(Resize::Rounding rounding, const AxisGeometry& axis, double coordinate) {
  using enum Resize::Rounding;
  if (rounding == kHalfDown) return std::ceil(coordinate - 0.5);
  if (rounding == kHalfUp) return std::floor(coordinate + 0.5);
  const bool up = rounding == kCeil || (rounding == kCeilIfShrinking && axis.scale() < 1);
  return up ? std::ceil(coordinate) : std::floor(coordinate);
}

// The triangle filter, or Keys' cubic one, at distance `d`.
double FilterWeight(const Resize& resize, double d) {
  if (resize.mode == Resize::Mode::kLinear) return std::max(1 - d, 0.0);
  const double a = resize.cubic_coefficient;
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

// `sharpness` is below 1 where antialiasing widens the filter.
void AppendTaps(const Resize& resize, int64_t input, double coordinate, double sharpness,
                ResizeTable& table) {
  const int64_t first = static_cast<int64_t>(std::floor(coordinate)) + 1 - table.taps / 2;
  double sum = 0;
  for (int64_t index = first; index < first + table.taps; ++index) {
    const int64_t inside = std::clamp<int64_t>(index, 0, input - 1);
    const double distance = std::abs(static_cast<double>(index) - coordinate) * sharpness;
    table.indices.push_back(inside);
    table.weights.push_back(
        resize.exclude_outside && inside != index ? 0 : FilterWeight(resize, distance));
    sum += table.weights.back();
  }
  for (double& weight : std::span(table.weights).last(table.taps)) weight /= sum != 0 ? sum : 1;
}

ResizeTable TableOf(const Resize& resize, const AxisGeometry& axis) {
  ResizeTable table;
  table.identity = axis.output == axis.input && axis.numerator == axis.denominator &&
                   axis.region_begin == 0 && axis.region_end == 1;
  if (table.identity || axis.output == 0) return table;
  const bool nearest = resize.mode == Resize::Mode::kNearest;
  const double sharpness = resize.antialias ? std::min(axis.scale(), 1.0) : 1;
  const double radius = resize.mode == Resize::Mode::kCubic ? 2 : 1;
  if (!nearest) table.taps = 2 * static_cast<int64_t>(std::ceil(radius / sharpness));
  table.indices.reserve(axis.output * table.taps);
  table.weights.reserve(axis.output * table.taps);
  const auto last = static_cast<double>(axis.input - 1);
  for (int64_t position = 0; position < axis.output; ++position) {
    double coordinate = SourceCoordinate(resize.coordinates, axis, static_cast<double>(position));
    if (resize.coordinates == Resize::Coordinates::kCrop &&
        !(coordinate >= 0 && coordinate <= last)) {
      table.extrapolated.push_back(position);
      coordinate = 0;
    }
    if (nearest) {
      const double index = RoundCoordinate(resize.rounding, axis, coordinate);
      table.indices.push_back(static_cast<int64_t>(std::clamp(index, 0.0, last)));
      table.weights.push_back(1);
    } else {
      AppendTaps(resize, axis.input, coordinate, sharpness, table);
    }
  }
  return table;
}

// The first tap takes what the others leave.
void RoundWeights(int bits, ResizeTable& table) {
  const std::span weights(table.weights);
  for (size_t first = 0; first < weights.size(); first += table.taps) {
    weights[first] = 1;
    for (double& weight : weights.subspan(first + 1, table.taps - 1)) {
      weight = std::ldexp(std::floor(std::ldexp(weight, bits) + 0.5), -bits);
      weights[first] -= weight;
    }
  }
}

}  // namespace

std::string Resize::Attributes() const {
  constexpr const char* kModes[] = {"nearest", "linear", "cubic"};
  return fmt::format(
      "{} coordinates={} rounding={} aspect={} axes={} cubic_coefficient={} extrapolation={} "
      "weight_bits={}{}{}",
      kModes[static_cast<int>(mode)], static_cast<int>(coordinates), static_cast<int>(rounding),
      static_cast<int>(aspect), ToString(axes), cubic_coefficient, extrapolation, weight_bits,
      exclude_outside ? " exclude_outside" : "", antialias ? " antialias" : "");
}

std::vector<Fact> Resize::Infer(Facts inputs) const {
  RequireInputCount(inputs, 3, 3);
  const Fact& x = *inputs[kX];
  const Fact& target = *inputs[kTarget];
  RIDGELINE_REQUIRE(target.type == DataType::kI64 || target.type == DataType::kF32,
                    "resize needs int64 sizes or float32 scales, not {}", target.ToString());
  RequireType(*inputs[kRegion], DataType::kF32, "roi");
  RIDGELINE_REQUIRE(x.type != DataType::kBool || mode == Mode::kNearest,
                    "cannot interpolate booleans");
  if (!x.shape) return {Fact{x.type}};
  const Axes resized = ResizedAxes(*this, x.rank());
  RequireLength(target.type == DataType::kI64 ? "sizes" : "scales", target, resized.size());
  if (coordinates == Coordinates::kCrop) RequireLength("roi", *inputs[kRegion], 2 * resized.size());
  const Dims sizes = OutputSizes(*this, Permute(x.dims(), resized), target);
  Dims shape = x.dims();
  for (size_t i = 0; i < resized.size(); ++i) shape[resized[i]] = sizes[i];
  return {Fact{x.type, std::move(shape)}};
}

std::vector<ResizeTable> Resize::Tables(const Shape& input, const Tensor& target,
                                        const Tensor& region) const {
  const Axes resized = ResizedAxes(*this, input.size());
  std::vector<AxisGeometry> geometry = GeometryOf(*this, Permute(input, resized), target);
  const std::vector<float> bounds = region.ToVector<float>();
  std::vector<ResizeTable> tables(input.size(), {.identity = true});
  for (size_t i = 0; i < resized.size(); ++i) {
    if (coordinates == Coordinates::kCrop) {
      geometry[i].region_begin = bounds[i];
      geometry[i].region_end = bounds[resized.size() + i];
    }
    tables[resized[i]] = TableOf(*this, geometry[i]);
    if (weight_bits > 0) RoundWeights(weight_bits, tables[resized[i]]);
  }
  return tables;
}

}  // namespace ridgeline
