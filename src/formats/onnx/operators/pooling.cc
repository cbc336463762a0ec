// Sliding and global pooling.
#include <numeric>

#include "formats/onnx/node_context.h"
#include "formats/onnx/operators/window_attributes.h"
#include "ops/accumulator.h"
#include "ops/pool.h"
#include "ops/reduce.h"

namespace ridgeline::onnx {
namespace {

Window PoolWindow(const NodeContext& node) {
  return ReadWindow(node, node.Get<std::vector<int64_t>>("kernel_shape"));
}

Outputs ImportMaxPool(NodeContext& node) {
  const Window window = PoolWindow(node);
  Outputs outputs = {node.Add(Pool(Pool::Kind::kMax, window), {node.Input(0)})};
  if (node.WantsOutput(1)) {
    outputs.push_back(
        node.Add(MaxPoolIndices(window, node.Flag("storage_order")), {node.Input(0)}));
  }
  return outputs;
}

Outputs ImportAveragePool(NodeContext& node) {
  const Pool::Kind kind =
      node.Flag("count_include_pad") ? Pool::Kind::kPaddedAverage : Pool::Kind::kAverage;
  return {node.Add(Pool(kind, PoolWindow(node)), {node.Input(0)})};
}

Value* ReduceSpatialAxes(Builder& builder, Reduce::Kind kind, Value* x) {
  RIDGELINE_REQUIRE(x->fact.rank() >= 2, "input {} needs a batch and a channel axis",
                    x->fact.ToString());
  Axes axes(x->fact.rank() - 2);
  std::iota(axes.begin(), axes.end(), 2);
  return builder.Add(Reduce(kind), {x, builder.Integers(axes)});
}

template <Reduce::Kind kKind>
Outputs ImportGlobalPool(NodeContext& node) {
  return {ReduceSpatialAxes(node, kKind, node.Input(0))};
}

// sum(|x|^p)^(1/p).
template <bool kGlobal>
Outputs ImportLpPool(NodeContext& node) {
  Value* x = node.Input(0);
  const auto p = static_cast<double>(node.Get<int64_t>("p", 2));
  RIDGELINE_REQUIRE(p > 0, "p must be positive, not {}", p);
  RIDGELINE_REQUIRE(IsFloat(x->fact.type), "the input must be floats, not {}", x->fact.ToString());
  Value* powers =
      ApplyScalar(node, Function::kPow, Apply(node, Function::kAbs, {WidenHalf(node, x)}), p);
  Value* sum = kGlobal ? ReduceSpatialAxes(node, Reduce::Kind::kSum, powers)
                       : node.Add(Pool(Pool::Kind::kSum, PoolWindow(node)), {powers});
  return {Cast(node, ApplyScalar(node, Function::kPow, sum, 1 / p), x->fact.type)};
}

constexpr Operator kOperators[] = {
    {"AveragePool", ImportAveragePool},
    {"GlobalAveragePool", ImportGlobalPool<Reduce::Kind::kMean>},
    {"GlobalLpPool", ImportLpPool<true>},
    {"GlobalMaxPool", ImportGlobalPool<Reduce::Kind::kMax>},
    {"LpPool", ImportLpPool<false>},
    {"MaxPool", ImportMaxPool},
};

}  // namespace

std::span<const Operator> PoolingOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
