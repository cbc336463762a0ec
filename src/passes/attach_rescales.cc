#include "ops/rescale.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ridgeline {
namespace {

Value* Attach(Value* value, Builder& builder) {
  const auto* rescale = value->MadeBy<Rescale>();
  const auto* product = rescale != nullptr ? InputOf(value)->MadeBy<IntegerProduct>() : nullptr;
  if (product == nullptr || InputOf(value)->uses != 1) return nullptr;
  const bool uniform = InputOf(value, Rescale::kParameters)->fact.dims()[0] == 1;
  if (!uniform && rescale->axis != product->ChannelAxis()) return nullptr;
  std::vector<Value*> inputs = InputOf(value)->producer->inputs;
  const std::vector<Value*>& operands = value->producer->inputs;
  inputs.insert(inputs.end(), operands.begin() + 1, operands.end());
  return builder.Add(RescaledProduct(*product, *rescale), std::move(inputs));
}

}  // namespace

void AttachRescales(Graph& graph) { RewriteValues(graph, &Attach); }

}  // namespace ridgeline
