// Operators that pass their input on, in its own type or another.
#include "base/check.h"
#include "formats/onnx/node_context.h"
#include "ops/bit_cast.h"
#include "ops/elementwise.h"

namespace ridgeline::onnx {
namespace {

Outputs ImportCast(NodeContext& node) {
  return {Cast(node, node.Input(0), ToDataType(node.Get<int64_t>("to")))};
}

Outputs ImportCastLike(NodeContext& node) {
  return {Cast(node, node.Input(0), node.Input(1)->fact.type)};
}

Outputs ImportBitCast(NodeContext& node) {
  const DataType type = ToDataType(node.Get<int64_t>("to"));
  // A bool must be 0 or 1, so it is made from a byte by an ordinary cast.
  const DataType bits = type == DataType::kBool ? DataType::kU8 : type;
  return {Cast(node, node.Add(BitCast(bits), {node.Input(0)}), type)};
}

Outputs ImportIdentity(NodeContext& node) { return {node.Input(0)}; }

constexpr Operator kOperators[] = {
    {"BitCast", ImportBitCast},
    {"Cast", ImportCast},
    {"CastLike", ImportCastLike},
    {"Identity", ImportIdentity},
};

}  // namespace

std::span<const Operator> CastOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
