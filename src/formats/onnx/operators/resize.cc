// Resize, and Upsample that it replaced.
#include "ops/resize.h"

#include <algorithm>

#include "base/check.h"
#include "formats/onnx/node_context.h"
#include "formats/onnx/operators/window_attributes.h"
#include "ops/elementwise.h"

namespace ridgeline::onnx {
namespace {

// The enumerator that a string attribute names. `names` are in the enum's order, default first.
template <class Enum, class Names = std::initializer_list<std::string_view>>
Enum Choose(const NodeContext& node, std::string_view attribute, const Names& names) {
  const auto name = node.Get(attribute, std::string(*names.begin()));
  const auto* found = std::ranges::find(names, name);
  RIDGELINE_REQUIRE(found != names.end(), "{} cannot be '{}'", attribute, name);
  return static_cast<Enum>(found - names.begin());
}

Value* NoRegion(Builder& builder) { return builder.Constant(Tensor(DataType::kF32, {0})); }

// Some exporters write an empty tensor for an input that they omit.
Value* GivenInput(const NodeContext& node, size_t index) {
  Value* value = node.OptionalInput(index);
  return value != nullptr && value->fact.KnownShape() != Shape{0} ? value : nullptr;
}

// The bytes of an image are interpolated as float32, which devices have kernels for.
Value* AddResize(NodeContext& node, const Resize& resize, Value* target, Value* region) {
  Value* x = node.Input(0);
  const DataType type = x->fact.type;
  if (type != DataType::kU8 && type != DataType::kI8) return node.Add(resize, {x, target, region});
  Value* y = node.Add(resize, {Cast(node, x, DataType::kF32), target, region});
  return Cast(node, Apply(node, Function::kRound, {y}), type);
}

// Also Resize at opset 10.
Outputs ImportUpsample(NodeContext& node) {
  Resize resize;
  resize.mode = Choose<Resize::Mode>(node, "mode", {"nearest", "linear"});
  resize.coordinates = Resize::Coordinates::kAsymmetric;
  resize.rounding = Resize::Rounding::kCeilIfShrinking;
  if (node.opset() >= 9) return {AddResize(node, resize, node.Input(1), NoRegion(node))};
  const auto scales = node.Get<std::vector<float>>("scales");
  Value* target = node.Constant(Tensor::From({std::ssize(scales)}, scales));
  return {AddResize(node, resize, target, NoRegion(node))};
}

Resize ReadResize(const NodeContext& node) {
  Resize resize;
  resize.mode = Choose<Resize::Mode>(node, "mode", {"nearest", "linear", "cubic"});
  resize.coordinates = ReadCoordinates(node);
  resize.rounding = Choose<Resize::Rounding>(
      node, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  resize.aspect = Choose<Resize::Aspect>(node, "keep_aspect_ratio_policy",
                                         {"stretch", "not_larger", "not_smaller"});
  resize.axes = node.Get("axes", std::vector<int64_t>());
  resize.cubic_coefficient = node.Get("cubic_coeff_a", -0.75F);
  resize.extrapolation = node.Get("extrapolation_value", 0.0F);
  resize.exclude_outside = node.Flag("exclude_outside");
  resize.antialias = node.Flag("antialias");
  return resize;
}

Outputs ImportResize(NodeContext& node) {
  if (node.opset() < 11) return ImportUpsample(node);
  const Resize resize = ReadResize(node);
  Value* scales = GivenInput(node, 2);
  Value* sizes = GivenInput(node, 3);
  // Scales of a dynamic length, beside sizes, can only be the empty stand-in.
  RIDGELINE_REQUIRE(
      sizes != nullptr ? scales == nullptr || !scales->fact.KnownShape() : scales != nullptr,
      "exactly one of scales and sizes must be given");
  Value* region = resize.coordinates == Resize::Coordinates::kCrop
                      ? Cast(node, node.Input(1), DataType::kF32)
                      : NoRegion(node);
  return {AddResize(node, resize, sizes != nullptr ? sizes : scales, region)};
}

constexpr Operator kOperators[] = {
    {"Resize", ImportResize},
    {"Upsample", ImportUpsample},
};

}  // namespace

Resize::Coordinates ReadCoordinates(const NodeContext& node) {
  return Choose<Resize::Coordinates>(node, "coordinate_transformation_mode",
                                     Resize::kCoordinateNames);
}

std::span<const Operator> ResizeOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
