// pointwise(resize(x)) becomes resize(pointwise(x)), which multiplies fewer pixels. Behind a concat
// of channels, as in feature pyramids, each enlarged part gets its own share of the weights, and
// the results are added.
#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "ops/concat.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/rearrange.h"
#include "ops/resize.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ridgeline {
namespace {

// From here on, the products saved outweigh resizing any number of filters.
constexpr int64_t kManyChannels = 64;
constexpr size_t kMostParts = 16;

bool IsPointwise(const Value* value) {
  const auto* conv = value->MadeBy<Conv>();
  if (conv == nullptr || conv->groups != 1 || !InputOf(value, 1)->fact.is_constant()) return false;
  const Window& window = conv->window;
  const Shape ones(window.rank(), 1);
  const Shape zeros(window.rank(), 0);
  return window.kernel == ones && window.strides == ones && window.pads_begin == zeros &&
         window.pads_end == zeros && value->fact.type == DataType::kF32;
}

// How many times the pixels a resize makes, or 0 unless it is sure to keep images and channels.
double GrowthOf(const Value* value) {
  const Fact& from = InputOf(value)->fact;
  const Fact& target = InputOf(value, Resize::kTarget)->fact;
  if (!from.shape ||
      !std::equal(from.dims().begin(), from.dims().begin() + 2, value->fact.dims().begin()))
    return 0;
  if (target.type == DataType::kF32) {
    if (!target.is_constant()) return 0;
    const std::vector<float> scales = target.constant.ToVector<float>();
    if (scales.size() == from.rank() && (scales[0] != 1 || scales[1] != 1)) return 0;
    return std::accumulate(scales.begin(), scales.end(), 1.0, std::multiplies());
  }
  const std::optional<Shape> before = KnownValues(std::span(from.dims()).subspan(2));
  const std::optional<Shape> after = KnownValues(std::span(value->fact.dims()).subspan(2));
  if (!before || !after || ElementCount(*before) == 0) return 0;
  return static_cast<double>(ElementCount(*after)) / static_cast<double>(ElementCount(*before));
}

Axes SpatialAxes(const Value* value) {
  Axes axes(value->fact.rank() - 2);
  std::iota(axes.begin(), axes.end(), 2);
  return axes;
}

bool IsWorthSinking(const Value* part, int64_t filters) {
  const auto* resize = part->MadeBy<Resize>();
  return resize != nullptr && part->uses == 1 && resize->weight_bits == 0 &&
         resize->coordinates != Resize::Coordinates::kCrop &&
         resize->aspect == Resize::Aspect::kStretch &&
         (resize->axes.empty() || resize->axes == SpatialAxes(part)) &&
         part->fact.dims()[1].value() >= std::min(filters, kManyChannels) && GrowthOf(part) >= 2;
}

// Resizes `x` as `resized` was, whatever its channels.
Value* ResizeLike(Builder& builder, const Value* resized, Value* x) {
  Resize op = *resized->MadeBy<Resize>();
  std::vector<Value*> inputs = resized->producer->inputs;
  inputs[Resize::kX] = x;
  if (op.axes.empty()) {
    op.axes = SpatialAxes(resized);
    inputs[Resize::kTarget] = SliceAxis(builder, inputs[Resize::kTarget], 0, 2, kToEnd);
  }
  return builder.Add(std::move(op), std::move(inputs));
}

// Views of `x` that fail unless it has the shape of `like`, as the concat would have: adding alone
// would broadcast. No axis of `x` is shorter, and yet it has no more elements.
Value* RequireSizes(Builder& builder, Value* x, Value* like) {
  Value* sizes = SizesOf(builder, like);
  Value* unchanged = ReshapeTo(builder, ExpandTo(builder, x, sizes), SizesOf(builder, x));
  return ReshapeTo(builder, unchanged, sizes);
}

// The inputs of a concat of channels, or else `x` itself.
std::vector<Value*> PartsOf(Value* x) {
  const auto* concat = x->MadeBy<Concat>();
  const bool splits = concat != nullptr && x->uses == 1 &&
                      NormalizeAxis(concat->axis, x->fact.rank()) == 1 &&
                      x->producer->inputs.size() <= kMostParts;
  return splits ? x->producer->inputs : std::vector{x};
}

Value* Sink(Value* value, Builder& builder) {
  if (!IsPointwise(value) || !InputOf(value)->fact.shape) return nullptr;
  Value* weights = InputOf(value, 1);
  const int64_t filters = weights->fact.constant.shape()[0];
  const std::vector<Value*> parts = PartsOf(InputOf(value));
  const auto fits = [&](const Value* part) {
    return part->fact.shape && part->fact.dims()[1].known();
  };
  const auto sinks = [&](const Value* part) { return IsWorthSinking(part, filters); };
  if (!std::ranges::all_of(parts, fits) || std::ranges::none_of(parts, sinks)) return nullptr;
  const auto convolve = [&](Value* x, Value* share) {
    return builder.AddNode(value->producer->op, {x, share}).front();
  };
  std::vector<Value*> terms;
  std::vector<Value*> others;
  std::vector<Value*> other_shares;
  int64_t end = 0;
  for (Value* part : parts) {
    const int64_t begin = std::exchange(end, end + part->fact.dims()[1].value());
    Value* share = SliceAxis(builder, weights, 1, begin, end);
    if (sinks(part)) {
      terms.push_back(ResizeLike(builder, part, convolve(InputOf(part), share)));
    } else {
      others.push_back(part);
      other_shares.push_back(share);
    }
  }
  if (!others.empty()) {
    const auto join = [&](const std::vector<Value*>& list) {
      return list.size() == 1 ? list.front() : Join(builder, list, 1);
    };
    terms.insert(terms.begin(), convolve(join(others), join(other_shares)));
  }
  Value* sum = terms.front();
  for (Value* term : std::span(terms).subspan(1)) {
    if (!HaveSameShape(term, terms.front())) term = RequireSizes(builder, term, terms.front());
    sum = Apply(builder, Function::kAdd, {sum, term});
  }
  return sum;
}

}  // namespace

void SinkResizes(Graph& graph) { RewriteValues(graph, &Sink); }

}  // namespace ridgeline
