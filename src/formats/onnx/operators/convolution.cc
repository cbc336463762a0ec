#include "formats/onnx/operators/convolution.h"

#include <numeric>

#include "base/check.h"
#include "formats/onnx/operators/window_attributes.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/rearrange.h"

namespace ridgeline::onnx {
namespace {

Outputs ImportConv(NodeContext& node) {
  Value* y = node.Add(Conv(ReadWindow(node, KernelOf(node)), node.Get<int64_t>("group", 1)),
                      {node.Input(0), node.Input(1)});
  Value* bias = BiasOf(node, y->fact.dims()[1]);
  return {bias != nullptr ? AddBias(node, y, bias) : y};
}

constexpr Operator kOperators[] = {{"Conv", ImportConv}};

}  // namespace

Value* BiasOf(const NodeContext& node, const Dim& filters) {
  Value* bias = node.OptionalInput(2);
  if (bias == nullptr || !bias->fact.shape) return bias;
  RIDGELINE_REQUIRE(bias->fact.rank() == 1 && !Conflict(bias->fact.dims()[0], filters),
                    "bias {} must have one element for each of {} filters", bias->fact.ToString(),
                    filters.ToString());
  return bias;
}

Value* AddBias(Builder& builder, Value* y, Value* bias) {
  Axes spatial(y->fact.rank() - 2);
  std::iota(spatial.begin(), spatial.end(), 1);
  return Apply(builder, Function::kAdd, {y, InsertAxes(builder, bias, spatial)});
}

std::span<const Operator> ConvolutionOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
