#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/op.h"

namespace ridgeline {

// How one axis is resized: out[o] = sum over t < taps of weights[i] * x[indices[i]], where
// i = o * taps + t. Indices lie inside the input. Nearest has one tap, of weight 1.
struct ResizeTable {
  int64_t taps = 1;
  std::vector<int64_t> indices;
  std::vector<double> weights;
  // The outputs, in rising order, that take the extrapolation value whatever the other axes say.
  std::vector<int64_t> extrapolated;
  // Whether the axis stays as it is. The table is then left empty.
  bool identity = false;
};

// ONNX's Resize, which is separable: the axes may be resized one after another, in any order.
//
// Inputs: x; the target, a list of int64 sizes or of float32 scales; and the region, a float32
// list of starts and then ends, which only kCrop reads. The lists cover `axes`.
class Resize final : public PlainOp {
 public:
  enum Input : uint8_t { kX, kTarget, kRegion };
  enum class Mode : uint8_t { kNearest, kLinear, kCubic };
  // How an output position maps to an input coordinate.
  enum class Coordinates : uint8_t {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kAlignCorners,
    kAsymmetric,
    kUnshiftedHalfPixel,  // (position + 0.5) / scale.
    kCrop,
  };
  // As ONNX calls them.
  static constexpr std::array<std::string_view, 7> kCoordinateNames = {
      "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"};
  enum class Rounding : uint8_t { kHalfDown, kHalfUp, kFloor, kCeil, kCeilIfShrinking };
  // Whether sizes are met exactly, or are bounds for one scale that all of `axes` share.
  enum class Aspect : uint8_t { kStretch, kNotLarger, kNotSmaller };

  std::string_view Name() const override { return "resize"; }
  std::string Attributes() const override;
  std::vector<Fact> Infer(Facts inputs) const override;
  InputUse Use(size_t input) const override {
    return input == kX ? InputUse::kData : InputUse::kParameters;
  }
  void Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const override;

  // One table for each axis of an input of this shape, given parameters that Infer accepted.
  std::vector<ResizeTable> Tables(const Shape& input, const Tensor& target,
                                  const Tensor& region) const;

  Mode mode = Mode::kNearest;
  Coordinates coordinates = Coordinates::kHalfPixel;
  Rounding rounding = Rounding::kHalfDown;  // For kNearest.
  Aspect aspect = Aspect::kStretch;
  std::vector<int64_t> axes;  // Empty means all.
  double cubic_coefficient = -0.75;
  double extrapolation = 0;
  bool exclude_outside = false;  // Whether taps beyond the edges are dropped rather than clamped.
  bool antialias = false;
  // If not 0, weights are rounded to this many bits after the point, and still add up to 1.
  int weight_bits = 0;
};

}  // namespace ridgeline
