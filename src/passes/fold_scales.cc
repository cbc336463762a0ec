// (head(x, weights) + bias) * scale becomes head(x, weights * scale) + bias * scale.
#include "base/type_dispatch.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/norm.h"
#include "passes/passes.h"
#include "passes/patterns.h"
#include "passes/rounding.h"

namespace ridgeline {
namespace {

using enum Function;

// `scale` as it broadcasts against the head's weights, if it varies with the channel alone.
std::optional<Tensor> ScaleOfWeights(const Value* head, const Tensor& scale) {
  const size_t rank = head->fact.rank();
  if (scale.rank() > rank) return std::nullopt;
  if (scale.size() == 1) return scale.View({}, {});
  const bool is_conv = head->MadeBy<Conv>() != nullptr;
  const size_t inner_axes = head->MadeBy<MatMul>() != nullptr ? 0 : rank - 2;
  if (scale.rank() <= inner_axes) return std::nullopt;
  const size_t axis = scale.rank() - 1 - inner_axes;
  if (scale.shape()[axis] != scale.size() ||
      head->fact.dims()[rank - 1 - inner_axes] != scale.size()) {
    return std::nullopt;
  }
  // The others have their filters last.
  Shape shape(is_conv ? rank : 1, 1);
  shape[0] = scale.size();
  return scale.View(shape, Strides(shape.size(), scale.strides()[axis]));
}

// Shared weights stay as they are, since scaling them would store them twice.
bool HasOwnWeights(const Value* head) {
  return IsHead(head) && head->MadeBy<Norm>() == nullptr && head->uses == 1 && head->fact.shape &&
         InputOf(head, 1)->fact.is_constant() && IsFloat(InputOf(head, 1)->fact.type) &&
         InputOf(head, 1)->uses == 1;
}

Value* Fold(const Value* value, Builder& builder) {
  const std::optional<Application> product = WithConstant(value, kMultiply);
  if (!product || product->x->uses != 1) return nullptr;
  const std::optional<Application> sum = WithConstant(product->x, kAdd);
  const Value* head = sum ? sum->x : product->x;
  if (!HasOwnWeights(head)) return nullptr;
  const Tensor& scale = product->operand->fact.constant;
  const std::optional<Tensor> factor = ScaleOfWeights(head, scale);
  if (!factor || !IsModerateConstant(product->operand) ||
      (sum && !IsModerateConstant(sum->operand))) {
    return nullptr;
  }
  Value* weights = builder.Constant(Combine(kMultiply, InputOf(head, 1)->fact.constant, *factor));
  Value* result = builder.AddNode(head->producer->op, {InputOf(head, 0), weights}).front();
  if (!sum) return result;
  const Tensor bias = Combine(kMultiply, sum->operand->fact.constant, scale);
  return Apply(builder, kAdd, {result, builder.Constant(bias)});
}

}  // namespace

void FoldScales(Graph& graph) {
  const std::unordered_set<const Value*> sensitive = RoundingSensitiveValues(graph);
  RewriteValues(graph, [&](Value* value, Builder& builder) {
    return sensitive.contains(value) ? nullptr : Fold(value, builder);
  });
}

}  // namespace ridgeline
