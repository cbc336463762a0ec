// Unique, over elements or over the slices along an axis.
#include "ops/unique.h"

#include "formats/onnx/node_context.h"
#include "ops/accumulator.h"
#include "ops/gather.h"
#include "ops/indexing.h"
#include "ops/rearrange.h"

namespace ridgeline::onnx {
namespace {

Outputs ImportUnique(NodeContext& node) {
  const std::optional<int64_t> given = node.Find<int64_t>("axis");
  Value* x = given ? node.Input(0) : ReshapeToSizes(node, node.Input(0), {-1});
  const int64_t axis = NormalizeAxis(given.value_or(0), x->fact.rank());
  Axes order = RowMajorOrder(x->fact.rank());
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  Value* rows = PermuteAxes(node, x, order);
  rows = ReshapeTo(node, rows,
                   Join(node, {SizeOfAxis(node, rows, 0), CountOf(node, rows, 1, kToEnd)}, 0));
  rows = x->fact.type == DataType::kBool ? Cast(node, rows, DataType::kU8) : WidenHalf(node, rows);
  Outputs outputs = node.AddNode(std::make_shared<Unique>(node.Flag("sorted", true)), {rows});
  outputs.insert(outputs.begin(), node.Add(Gather(axis), {x, outputs[0]}));
  return outputs;
}

constexpr Operator kOperators[] = {{"Unique", ImportUnique}};

}  // namespace

std::span<const Operator> UniqueOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
