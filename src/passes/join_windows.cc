// Swin adds each window's mask to the scores in another shape:
//
//   [images * windows, heads, n, n] -> [images, windows, heads, n, n] -> add -> back -> softmax
//
// which hides the attention. The masks are repeated for each image instead.
#include <algorithm>
#include <optional>
#include <vector>

#include "ops/elementwise.h"
#include "ops/rearrange.h"
#include "ops/softmax.h"
#include "ops/views.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ridgeline {
namespace {

constexpr size_t kMostMasks = 3;

// The last three sizes of a tensor of this rank, if they are known and it is not empty there.
std::optional<Shape> WindowShape(const Value* value, size_t rank) {
  if (!value->fact.shape || value->fact.rank() != rank || value->uses != 1) return std::nullopt;
  std::optional<Shape> shape = KnownValues(std::span(value->fact.dims()).last(3));
  return shape && ElementCount(*shape) > 0 ? shape : std::nullopt;
}

Value* JoinMask(Builder& builder, Value* mask, Value* split) {
  Value* sizes = Join(builder, {SizesOf(builder, split, 0, 2), builder.Integers({1, 1, 1})}, 0);
  Value* repeated = ExpandTo(builder, mask, sizes);
  return ReshapeTo(builder, repeated,
                   Join(builder, {builder.Integers({-1}), SizesOf(builder, repeated, 2, 5)}, 0));
}

Value* JoinScores(Value* value, Builder& builder) {
  if (value->MadeBy<Softmax>() == nullptr || InputOf(value)->MadeBy<Reshape>() == nullptr)
    return nullptr;
  const std::optional<Shape> window = WindowShape(InputOf(value), 4);
  if (!window) return nullptr;
  std::vector<Value*> masks;
  Value* split = InputOf(InputOf(value));
  while (masks.size() < kMostMasks && IsApplication(split, Function::kAdd) && split->uses == 1 &&
         HaveSameShape(split, InputOf(split))) {
    masks.insert(masks.begin(), InputOf(split, 1));
    split = InputOf(split);
  }
  if (masks.empty() || split->MadeBy<Reshape>() == nullptr || WindowShape(split, 5) != window ||
      WindowShape(InputOf(split), 4) != window) {
    return nullptr;
  }
  Value* scores = InputOf(split);
  for (Value* mask : masks)
    scores = Apply(builder, Function::kAdd, {scores, JoinMask(builder, mask, split)});
  return builder.AddNode(value->producer->op, {scores}).front();
}

}  // namespace

void JoinWindows(Graph& graph) {
  bool changed = false;
  RewriteValues(graph, [&](Value* value, Builder& builder) {
    Value* joined = JoinScores(value, builder);
    changed |= joined != nullptr;
    return joined;
  });
  if (changed) FoldConstants(graph);
}

}  // namespace ridgeline
