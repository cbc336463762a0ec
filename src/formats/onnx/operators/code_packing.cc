// Pack and Unpack.
#include "ops/code_packing.h"

#include "base/check.h"
#include "formats/onnx/node_context.h"
#include "ops/rearrange.h"

namespace ridgeline::onnx {
namespace {

CodeFormat FormatOf(const NodeContext& node, DataType word_type) {
  const std::optional<int64_t> bits = node.Find<int64_t>("bits");
  if (!bits) return {node.Get<int64_t>("radix"), node.Get<int64_t>("group_size"), word_type};
  RIDGELINE_REQUIRE(*bits >= 1 && *bits <= 8, "bits must be from 1 to 8, not {}", *bits);
  RIDGELINE_REQUIRE(!node.Find<int64_t>("radix") && !node.Find<int64_t>("group_size"),
                    "bits excludes radix and group_size");
  return {int64_t{1} << *bits, 1, word_type};
}

// Swaps the node's axis with the last.
Value* Swapped(NodeContext& node, Value* x) {
  const auto axis = node.Get<int64_t>("axis", -1);
  return axis == -1 ? x : SwapAxes(node, x, axis, -1);
}

Outputs ImportPack(NodeContext& node) {
  const PackCodes op(FormatOf(node, ToDataType(node.Get<int64_t>("output_type", 2))));
  return {Swapped(node, node.Add(op, {Swapped(node, node.Input(0))}))};
}

Outputs ImportUnpack(NodeContext& node) {
  const UnpackCodes op(FormatOf(node, node.Input(0)->fact.type));
  Value* count = ReshapeToSizes(node, node.Input(1), {});
  return {Swapped(node, node.Add(op, {Swapped(node, node.Input(0)), count}))};
}

constexpr Operator kOperators[] = {{"Pack", ImportPack}, {"Unpack", ImportUnpack}};

}  // namespace

std::span<const Operator> CodePackingOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
