// A causal convolution is often exported with padding at both ends, and a slice that drops the
// outputs at one. Less padding gives the same, and lets what follows become the tail.
#include <optional>
#include <utility>

#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/views.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ridgeline {
namespace {

// What a slice drops from the end of one axis.
struct Crop {
  int64_t axis;
  int64_t count;
};

std::optional<Crop> AsCrop(const Value* value) {
  if (value->MadeBy<Slice>() == nullptr || !value->fact.shape) return std::nullopt;
  const auto parameter = [&](size_t input) { return InputOf(value, input)->fact.KnownIntegers(); };
  const std::optional<Shape> ends = parameter(2);
  const std::optional<Shape> axes = parameter(3);
  if (parameter(1) != Shape{0} || parameter(4) != Shape{1} || !ends || !axes) return std::nullopt;
  const int64_t axis = NormalizeAxis(axes->front(), value->fact.rank());
  const Dim& size = InputOf(value)->fact.dims()[axis];
  if (value->fact.dims()[axis] == 0) return std::nullopt;
  if (size.known()) return Crop{axis, size.value() - value->fact.dims()[axis].value()};
  const int64_t end = ends->front();
  return end < 0 && end > -Window::kMaxSize ? std::optional(Crop{axis, -end}) : std::nullopt;
}

// Whether `operand` is the same all along that axis of `x`.
bool IsLevel(const Value* operand, const Value* x, int64_t axis) {
  const int64_t own = axis - std::ssize(x->fact.dims()) + std::ssize(operand->fact.dims());
  return own < 0 || operand->fact.dims()[own] == 1;
}

Value* Fold(Value* value, Builder& builder) {
  const std::optional<Crop> crop = AsCrop(value);
  if (!crop || crop->axis < 2 || InputOf(value)->uses != 1) return nullptr;
  const std::optional<Application> sum = WithConstant(InputOf(value), Function::kAdd);
  const Value* head = sum ? sum->x : InputOf(value);
  const auto* conv = head->MadeBy<Conv>();
  if (conv == nullptr || head->uses != 1 || conv->window.padding != Window::Padding::kExplicit ||
      !HaveSameShape(head, InputOf(value)) || (sum && !IsLevel(sum->operand, head, crop->axis))) {
    return nullptr;
  }
  Conv shorter = *conv;
  Window& window = shorter.window;
  const int64_t axis = crop->axis - 2;
  if (crop->count > window.pads_end[axis] / window.strides[axis]) return nullptr;
  window.pads_end[axis] -= crop->count * window.strides[axis];
  // A slice may leave nothing of a short input, which is an error for a convolution.
  const int64_t reach = (window.kernel[axis] - 1) * window.dilations[axis];
  if (!head->fact.dims()[crop->axis].known() &&
      window.pads_begin[axis] + window.pads_end[axis] < reach) {
    return nullptr;
  }
  Value* result = builder.Add(std::move(shorter), head->producer->inputs);
  return sum ? Apply(builder, Function::kAdd, {result, sum->operand}) : result;
}

}  // namespace

void FoldCrops(Graph& graph) { RewriteValues(graph, &Fold); }

}  // namespace ridgeline
