// Operators that reorder, join, cut, repeat or pad whole axes.
#include <algorithm>

#include "base/check.h"
#include "formats/onnx/node_context.h"
#include "ops/elementwise.h"
#include "ops/gather.h"
#include "ops/pad.h"
#include "ops/parameters.h"
#include "ops/rearrange.h"
#include "ops/views.h"

namespace ridgeline::onnx {
namespace {

Outputs ImportTranspose(NodeContext& node) {
  Value* x = node.Input(0);
  std::optional<Axes> permutation = node.Find<Axes>("perm");
  if (!permutation) std::ranges::reverse(permutation.emplace(RowMajorOrder(x->fact.rank())));
  return {PermuteAxes(node, x, std::move(*permutation))};
}

Outputs ImportConcat(NodeContext& node) {
  return {Join(node, node.Inputs(), node.Get<int64_t>("axis"))};
}

Outputs ImportSplit(NodeContext& node) {
  const auto axis = node.Get<int64_t>("axis", 0);
  const auto count = static_cast<int64_t>(node.output_count());
  const std::optional<int64_t> declared = node.Find<int64_t>("num_outputs");
  RIDGELINE_REQUIRE(declared.value_or(count) == count,
                    "num_outputs is {}, but there are {} outputs", *declared, count);
  std::vector<Value*> inputs = {node.Input(0)};
  if (Value* sizes = node.IntegerList("split", 13, 1)) inputs.push_back(sizes);
  Outputs parts;
  for (int64_t part = 0; part < count; ++part) {
    parts.push_back(node.Add(SplitPart(axis, part, count, declared.has_value()), inputs));
  }
  return parts;
}

// Gives each axis a new one before it, broadcasts those to the repeats, and merges the pairs.
Outputs ImportTile(NodeContext& node) {
  Value* x = node.Input(0);
  Value* repeats = node.Input(1);
  const std::optional<size_t> length = ListLength(repeats->fact, "the repeats");
  const auto rank = static_cast<int64_t>(length ? *length : x->fact.rank());
  RIDGELINE_REQUIRE(!x->fact.shape || std::ssize(x->fact.dims()) == rank,
                    "{} repeats do not suit {}", rank, x->fact.ToString());
  if (rank == 0) return {x};
  repeats = ReshapeToSizes(node, repeats, {rank});
  Axes added;
  Axes interleaved;  // Indices into the repeats, followed by a 1.
  for (int64_t axis = 0; axis < rank; ++axis) {
    added.push_back(2 * axis);
    interleaved.insert(interleaved.end(), {axis, rank});
  }
  Value* sizes = node.Add(
      Gather(0), {Join(node, {repeats, node.Integers({1})}, 0), node.Integers(interleaved)});
  return {ReshapeTo(node, ExpandTo(node, InsertAxes(node, x, added), sizes),
                    Apply(node, Function::kMultiply, {SizesOf(node, x), repeats}))};
}

Pad::Mode PadModeOf(const NodeContext& node) {
  const auto name = node.Get<std::string>("mode", "constant");
  if (name == "constant") return Pad::Mode::kConstant;
  if (name == "reflect") return Pad::Mode::kReflect;
  if (name == "edge") return Pad::Mode::kEdge;
  if (name == "wrap") return Pad::Mode::kWrap;
  ThrowInvalid("mode '{}' is not one of constant, reflect, edge and wrap", name);
}

Outputs ImportPad(NodeContext& node) {
  Value* x = node.Input(0);
  Value* pads = node.IntegerList("pads", 11, 1);
  RIDGELINE_REQUIRE(pads != nullptr, "the pads are missing");
  Value* fill = node.OptionalInput(2);
  if (fill == nullptr) fill = node.Scalar(x->fact.type, node.Get<float>("value", 0));
  std::vector<Value*> inputs = {x, pads, fill};
  if (Value* axes = node.OptionalInput(3)) inputs.push_back(Cast(node, axes, DataType::kI64));
  return {node.Add(Pad(PadModeOf(node)), std::move(inputs))};
}

Outputs ImportCenterCropPad(NodeContext& node) {
  Value* x = node.Input(0);
  Value* sizes = SizesOf(node, x);
  Value* axes = nullptr;
  if (const std::optional<Axes> given = node.Find<Axes>("axes")) {
    axes = node.Integers(*given);
    sizes = node.Add(Gather(0), {sizes, axes});
  }
  Value* target = ReshapeTo(node, Cast(node, node.Input(1), DataType::kI64), SizesOf(node, sizes));
  Value* growth = Apply(node, Function::kSubtract, {target, sizes});
  // Division rounds towards zero, so an odd element is added or cropped at the end.
  Value* begins = ApplyScalar(node, Function::kDivide, growth, 2);
  Value* pads = Join(node, {begins, Apply(node, Function::kSubtract, {growth, begins})}, 0);
  std::vector<Value*> inputs = {x, pads, node.Scalar(x->fact.type, 0)};
  if (axes != nullptr) inputs.push_back(axes);
  return {node.Add(Pad(Pad::Mode::kConstant), std::move(inputs))};
}

// What DepthToSpace and SpaceToDepth share. With blocks of b by b, they reorder the axes
//
//   [N, b, b, C, H, W] (or [N, C, b, b, H, W] in mode CRD)   <->   [N, C, H, b, W, b]
class BlockShuffle {
 public:
  explicit BlockShuffle(NodeContext& node)
      : node_(node), x_(node.Input(0)), block_(node.Get<int64_t>("blocksize")) {
    const auto mode = node.Get<std::string>("mode", "DCR");
    RIDGELINE_REQUIRE(mode == "DCR" || mode == "CRD", "mode '{}' is neither DCR nor CRD", mode);
    RIDGELINE_REQUIRE(block_ > 0 && block_ <= kMaxBlock, "blocksize {} is not between 1 and {}",
                      block_, kMaxBlock);
    RIDGELINE_REQUIRE(!x_->fact.shape || x_->fact.rank() == 4, "the input must have 4 axes: {}",
                      x_->fact.ToString());
    channels_first_ = mode == "CRD";
  }

  Value* DepthToSpace() {
    Value* grid = Scaled(Function::kDivide, {1, block_ * block_, 1, 1}, SizesOf(node_, x_));
    const Axes split =
        channels_first_ ? Axes{kN, kC, kB, kB, kH, kW} : Axes{kN, kB, kB, kC, kH, kW};
    Value* blocks = Split(grid, split);
    const Axes order = channels_first_ ? Axes{0, 1, 4, 2, 5, 3} : Axes{0, 3, 4, 1, 5, 2};
    return ReshapeTo(node_, PermuteAxes(node_, blocks, order),
                     Scaled(Function::kMultiply, {1, 1, block_, block_}, grid));
  }

  Value* SpaceToDepth() {
    Value* grid = Scaled(Function::kDivide, {1, 1, block_, block_}, SizesOf(node_, x_));
    Value* blocks = Split(grid, {kN, kC, kH, kB, kW, kB});
    const Axes order = channels_first_ ? Axes{0, 1, 3, 5, 2, 4} : Axes{0, 3, 5, 1, 2, 4};
    return ReshapeTo(node_, PermuteAxes(node_, blocks, order),
                     Scaled(Function::kMultiply, {1, block_ * block_, 1, 1}, grid));
  }

 private:
  static constexpr int64_t kMaxBlock = int64_t{1} << 24;
  enum Size : uint8_t { kN, kC, kH, kW, kB };

  Value* Scaled(Function function, const Shape& factors, Value* sizes) {
    return Apply(node_, function, {sizes, node_.Integers(factors)});
  }

  // The input with six axes, each a Size; `grid` is [N, C, H, W].
  Value* Split(Value* grid, const Axes& sizes) {
    Value* choices = Join(node_, {grid, node_.Integers({block_})}, 0);
    return ReshapeTo(node_, x_, node_.Add(Gather(0), {choices, node_.Integers(sizes)}));
  }

  NodeContext& node_;
  Value* x_;
  int64_t block_;
  bool channels_first_ = false;
};

Outputs ImportDepthToSpace(NodeContext& node) { return {BlockShuffle(node).DepthToSpace()}; }

Outputs ImportSpaceToDepth(NodeContext& node) { return {BlockShuffle(node).SpaceToDepth()}; }

constexpr Operator kOperators[] = {
    {"CenterCropPad", ImportCenterCropPad},
    {"Concat", ImportConcat},
    {"DepthToSpace", ImportDepthToSpace},
    {"Pad", ImportPad},
    {"SpaceToDepth", ImportSpaceToDepth},
    {"Split", ImportSplit},
    {"Tile", ImportTile},
    {"Transpose", ImportTranspose},
};

}  // namespace

std::span<const Operator> LayoutOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
