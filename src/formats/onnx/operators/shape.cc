// Operators that read or change a shape, and those that make a tensor from sizes.
#include <algorithm>

#include "base/type_dispatch.h"
#include "formats/onnx/node_context.h"
#include "ops/elementwise.h"
#include "ops/range.h"
#include "ops/rearrange.h"
#include "ops/views.h"

namespace ridgeline::onnx {
namespace {

Outputs ImportShape(NodeContext& node) {
  const auto start = node.Get<int64_t>("start", 0);
  const auto end = node.Get<int64_t>("end", kToEnd);
  if (start == 0 && end == kToEnd) return {SizesOf(node, node.Input(0))};
  return {SizesOf(node, node.Input(0), start, end)};
}

Outputs ImportSize(NodeContext& node) {
  return {RemoveAxes(node, CountOf(node, node.Input(0), 0, kToEnd), {0})};
}

Outputs ImportReshape(NodeContext& node) {
  return {node.Add(Reshape(node.Flag("allowzero")), {node.Input(0), node.Input(1)})};
}

Outputs ImportFlatten(NodeContext& node) {
  Value* x = node.Input(0);
  const auto axis = node.Get<int64_t>("axis", 1);
  Value* columns = CountOf(node, x, axis, kToEnd);
  return {ReshapeTo(node, x, Join(node, {CountOf(node, x, 0, axis), columns}, 0))};
}

Outputs ImportSqueeze(NodeContext& node) {
  Value* axes = node.IntegerList("axes", 13, 1);
  if (axes == nullptr) return {node.Add(Squeeze(), {node.Input(0)})};
  return {node.Add(Squeeze(), {node.Input(0), axes})};
}

Outputs ImportUnsqueeze(NodeContext& node) {
  Value* axes = node.IntegerList("axes", 13, 1);
  RIDGELINE_REQUIRE(axes != nullptr, "the axes are missing");
  return {node.Add(Unsqueeze(), {node.Input(0), axes})};
}

Outputs ImportExpand(NodeContext& node) { return {ExpandTo(node, node.Input(0), node.Input(1))}; }

Outputs ImportConstantOfShape(NodeContext& node) {
  const std::optional<Tensor> value = node.Find<Tensor>("value");
  RIDGELINE_REQUIRE(!value || value->size() == 1, "the value must have one element, not {}",
                    value->size());
  Value* element = value ? node.Constant(value->View({}, {})) : node.Scalar(DataType::kF32, 0);
  return {ExpandTo(node, element, node.Input(0))};
}

Outputs ImportRange(NodeContext& node) {
  std::vector<Value*> bounds = node.Inputs();
  const DataType type = bounds[0]->fact.type;
  if (HalfTypes::Contains(type)) {
    for (Value*& bound : bounds) bound = Cast(node, bound, DataType::kF32);
  }
  return {Cast(node, node.Add(Range(), bounds), type)};
}

// 0, 1, ..., count - 1.
Value* CountUpTo(Builder& builder, Value* count) {
  return builder.Add(Range(),
                     {builder.Scalar(DataType::kI64, 0), count, builder.Scalar(DataType::kI64, 1)});
}

// column - row, for each place in the last two axes of `x`.
Value* DiagonalNumbers(Builder& builder, Value* x) {
  Value* rows = InsertAxes(builder, CountUpTo(builder, SizeOfAxis(builder, x, -2)), {1});
  Value* columns = CountUpTo(builder, SizeOfAxis(builder, x, -1));
  return Apply(builder, Function::kSubtract, {columns, rows});
}

Outputs ImportTrilu(NodeContext& node) {
  Value* x = node.Input(0);
  Value* given = node.OptionalInput(1);
  Value* k = given != nullptr ? ReshapeToSizes(node, given, {}) : node.Scalar(DataType::kI64, 0);
  Value* diagonals = DiagonalNumbers(node, x);
  Value* kept = node.Flag("upper", true) ? Apply(node, Function::kLessEqual, {k, diagonals})
                                         : Apply(node, Function::kLessEqual, {diagonals, k});
  return {Apply(node, Function::kSelect, {kept, x, node.Scalar(x->fact.type, 0)})};
}

Outputs ImportEyeLike(NodeContext& node) {
  Value* x = node.Input(0);
  RIDGELINE_REQUIRE(!x->fact.shape || x->fact.rank() == 2, "the input must be a matrix, not {}",
                    x->fact.ToString());
  const std::optional<int64_t> type = node.Find<int64_t>("dtype");
  Value* ones = Apply(node, Function::kEqual,
                      {DiagonalNumbers(node, x), node.Integers({node.Get<int64_t>("k", 0)})});
  return {Cast(node, ones, type ? ToDataType(*type) : x->fact.type)};
}

Outputs ImportOneHot(NodeContext& node) {
  const auto axis = node.Get<int64_t>("axis", -1);
  Value* indices = InsertAxes(node, Cast(node, node.Input(0), DataType::kI64), {axis});
  Value* depth = ReshapeToSizes(node, Cast(node, node.Input(1), DataType::kI64), {});
  if (node.opset() >= 11) {
    indices = Apply(node, Function::kSelect,
                    {ApplyScalar(node, Function::kLess, indices, 0),
                     Apply(node, Function::kAdd, {indices, depth}), indices});
  }
  // The classes lie along `axis`, with this many axes after it.
  const int64_t trailing = axis < 0 ? -1 - axis : std::ssize(indices->fact.dims()) - 1 - axis;
  Shape sizes(std::min<int64_t>(trailing, kMaxRank) + 1, 1);
  sizes[0] = -1;
  Value* classes = ReshapeToSizes(node, CountUpTo(node, depth), sizes);
  Value* values = ReshapeToSizes(node, node.Input(2), {2});
  return {Apply(node, Function::kSelect,
                {Apply(node, Function::kEqual, {indices, classes}), node.Add(Pick(0, 1), {values}),
                 node.Add(Pick(0, 0), {values})})};
}

constexpr Operator kOperators[] = {
    {"ConstantOfShape", ImportConstantOfShape},
    {"Expand", ImportExpand},
    {"EyeLike", ImportEyeLike},
    {"Flatten", ImportFlatten},
    {"OneHot", ImportOneHot},
    {"Range", ImportRange},
    {"Reshape", ImportReshape},
    {"Shape", ImportShape},
    {"Size", ImportSize},
    {"Squeeze", ImportSqueeze},
    {"Trilu", ImportTrilu},
    {"Unsqueeze", ImportUnsqueeze},
};

}  // namespace

std::span<const Operator> ShapeOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
