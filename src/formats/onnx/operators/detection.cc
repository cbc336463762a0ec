// Operators on boxes and regions.
#include "formats/onnx/operators/channels_last.h"
#include "formats/onnx/operators/formula.h"
#include "ops/accumulator.h"
#include "ops/non_max_suppression.h"
#include "ops/region_pool.h"
#include "ops/views.h"

namespace ridgeline::onnx {
namespace {

Outputs ImportNonMaxSuppression(NodeContext& node) {
  const auto or_zero = [&](size_t index, DataType type) {
    Value* given = node.OptionalInput(index);
    return given != nullptr ? given : node.Scalar(type, 0);
  };
  std::vector<Value*> inputs = {node.Input(0), node.Input(1), or_zero(2, DataType::kI64),
                                or_zero(3, DataType::kF32)};
  if (Value* least_score = node.OptionalInput(4)) inputs.push_back(least_score);
  for (Value*& input : inputs) input = WidenHalf(node, input);
  return {node.Add(NonMaxSuppression(node.Flag("center_point_box")), inputs)};
}

Value* PoolRegions(NodeContext& node, const RegionPool& op, Value* regions, Value* images) {
  Value* x = node.Input(0);
  const Term scaled = Term{&node, WidenHalf(node, regions)} * node.Get("spatial_scale", 1.0F);
  Value* y = node.Add(op, {ToChannelsLast(node, WidenHalf(node, x), 4), scaled.value, images});
  return Cast(node, ToChannelsFirst(node, y, 4), x->fact.type);
}

Outputs ImportRoiAlign(NodeContext& node) {
  const auto mode = node.Get<std::string>("mode", "avg");
  RIDGELINE_REQUIRE(mode == "avg" || mode == "max", "mode cannot be '{}'", mode);
  const auto coordinates = node.Get<std::string>(
      "coordinate_transformation_mode", node.opset() < 16 ? "output_half_pixel" : "half_pixel");
  RIDGELINE_REQUIRE(coordinates == "half_pixel" || coordinates == "output_half_pixel",
                    "coordinate_transformation_mode cannot be '{}'", coordinates);
  const RegionPool op(
      mode == "avg" ? RegionPool::Kind::kSampleAverage : RegionPool::Kind::kSampleMax,
      node.Get<int64_t>("output_height", 1), node.Get<int64_t>("output_width", 1),
      node.Get<int64_t>("sampling_ratio", 0), coordinates == "half_pixel");
  return {PoolRegions(node, op, node.Input(1), node.Input(2))};
}

// Each region starts with the index of its image.
Outputs ImportMaxRoiPool(NodeContext& node) {
  const auto shape = node.Get<std::vector<int64_t>>("pooled_shape");
  RIDGELINE_REQUIRE(shape.size() == 2, "pooled_shape {} must have two sizes", ToString(shape));
  Value* regions = node.Input(1);
  return {PoolRegions(node, RegionPool(RegionPool::Kind::kPixelMax, shape[0], shape[1], 0, false),
                      SliceAxis(node, regions, 1, 1, kToEnd),
                      Cast(node, node.Add(Pick(1, 0), {regions}), DataType::kI64))};
}

constexpr Operator kOperators[] = {
    {"MaxRoiPool", ImportMaxRoiPool},
    {"NonMaxSuppression", ImportNonMaxSuppression},
    {"RoiAlign", ImportRoiAlign},
};

}  // namespace

std::span<const Operator> DetectionOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
