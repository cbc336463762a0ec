// Graph networks scatter whole rows by repeating each row's index across it. That becomes a scatter
// of rows, which reads and checks each index once.
#include "ops/indexing.h"
#include "ops/rearrange.h"
#include "ops/scatter.h"
#include "ops/views.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ridgeline {
namespace {

Value* ByRows(Value* value, Builder& builder) {
  const auto* scatter = value->MadeBy<Scatter>();
  if (scatter == nullptr || scatter->addressing.kind != Addressing::Kind::kElements) return nullptr;
  Value* x = InputOf(value, 0);
  Value* indices = InputOf(value, 1);
  const auto is_matrix = [](const Value* input) {
    return input->fact.shape && input->fact.rank() == 2;
  };
  if (!is_matrix(x) || !is_matrix(indices) || NormalizeAxis(scatter->addressing.axis, 2) != 0 ||
      indices->fact.dims()[1] != x->fact.dims()[1] || !x->fact.dims()[1].known() ||
      x->fact.dims()[1].value() < 2) {
    return nullptr;
  }
  if (indices->MadeBy<Expand>() == nullptr) return nullptr;
  const Value* column = InputOf(indices);
  if (!is_matrix(column) || column->fact.dims()[1] != 1) return nullptr;
  return builder.Add(Scatter({Addressing::Kind::kTuples, 0}, scatter->reduction),
                     {x, SliceAxis(builder, indices, 1, 0, 1), InputOf(value, 2)});
}

}  // namespace

void ScatterRows(Graph& graph) { RewriteValues(graph, &ByRows); }

}  // namespace ridgeline
