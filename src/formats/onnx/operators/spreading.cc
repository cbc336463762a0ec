// Operators that undo a sliding window: they spread its results back over an image.
#include "base/check.h"
#include "formats/onnx/node_context.h"
#include "formats/onnx/operators/window_attributes.h"
#include "ops/elementwise.h"
#include "ops/overlap_add.h"
#include "ops/parameters.h"
#include "ops/rearrange.h"
#include "ops/scatter.h"

namespace ridgeline::onnx {
namespace {

using Integers = std::vector<int64_t>;

Outputs ImportCol2Im(NodeContext& node) {
  std::optional<size_t> rank = ListLength(node.Input(1)->fact, "image_shape");
  if (!rank) rank = ListLength(node.Input(2)->fact, "block_shape");
  if (!rank) ThrowUnsupported("image_shape or block_shape needs a fixed length");
  return {node.Add(OverlapAdd(ReadWindow(node, Integers(*rank, 1))),
                   {node.Input(0), node.Input(1), node.Input(2)})};
}

// On each spatial axis, (input - 1) * stride + kernel - pads.
Value* UnpooledShape(Builder& builder, Value* x, const Window& window) {
  RIDGELINE_REQUIRE(!x->fact.shape || x->fact.rank() == window.rank() + 2,
                    "kernel {} needs an input of rank {}, not {}", ToString(window.kernel),
                    window.rank() + 2, x->fact.ToString());
  Integers factors = {1, 1};
  Integers terms = {0, 0};
  for (size_t i = 0; i < window.rank(); ++i) {
    factors.push_back(window.strides[i]);
    terms.push_back(window.kernel[i] - window.strides[i] - window.pads_begin[i] -
                    window.pads_end[i]);
  }
  Value* scaled =
      Apply(builder, Function::kMultiply, {SizesOf(builder, x), builder.Integers(factors)});
  return Apply(builder, Function::kAdd, {scaled, builder.Integers(terms)});
}

// The indices count through the whole output.
Outputs ImportMaxUnpool(NodeContext& node) {
  Value* x = node.Input(0);
  const Window window = ReadWindow(node, node.Get<Integers>("kernel_shape"));
  Value* shape = node.OptionalInput(2);
  if (shape == nullptr) shape = UnpooledShape(node, x, window);
  Value* zeros = ExpandTo(node, node.Scalar(x->fact.type, 0), shape);
  const auto flat = [&](Value* value) { return ReshapeToSizes(node, value, {-1}); };
  Value* y = node.Add(Scatter({Addressing::Kind::kElements, 0}, std::nullopt),
                      {flat(zeros), flat(node.Input(1)), flat(x)});
  return {ReshapeTo(node, y, shape)};
}

constexpr Operator kOperators[] = {
    {"Col2Im", ImportCol2Im},
    {"MaxUnpool", ImportMaxUnpool},
};

}  // namespace

std::span<const Operator> SpreadingOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
