#include <utility>

#include "ops/elementwise.h"
#include "ops/integer_product.h"
#include "ops/with_tail.h"
#include "passes/passes.h"
#include "passes/patterns.h"
#include "passes/region.h"

namespace ridgeline {
namespace {

bool CanTake(const Value* head, const Value* tail) {
  const bool takes_type =
      head->fact.type == tail->fact.type || head->MadeBy<IntegerProduct>() != nullptr;
  return IsHead(head) && takes_type && head->fact.shape && tail->fact.shape &&
         head->fact.rank() == tail->fact.rank() && !IsRepeatedIn(head, tail);
}

Value* Attach(Value* value, Builder& builder) {
  if (value->MadeBy<Elementwise>() == nullptr) return nullptr;
  const Region region(value);
  for (Value* head : region.leaves()) {
    if (!region.Encloses(head) || !CanTake(head, value)) continue;
    ExpressionWriter writer;
    writer.Read(head);
    const int result = writer.Write(value);
    std::vector<Value*> inputs = head->producer->inputs;
    WithTail fused(head->producer->op, inputs.size(), writer.expression().Pruned(result));
    inputs.insert(inputs.end(), writer.inputs().begin() + 1, writer.inputs().end());
    return builder.Add(std::move(fused), std::move(inputs));
  }
  return nullptr;
}

}  // namespace

void AttachTails(Graph& graph) { RewriteValues(graph, &Attach); }

}  // namespace ridgeline
