#include "passes/optimize.h"

#include <algorithm>

#include "base/build_parts.h"
#include "ops/quantize.h"
#include "passes/folding_budget.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ridgeline {
namespace {

// A small build has only the passes that changed one of its models.
void RunAndNote(std::string_view name, void (*pass)(Graph&), Graph& graph) {
  if (kIsSmallBuild || !NeededParts::AreWanted()) return pass(graph);
  const std::string before = graph.ToString();
  pass(graph);
  if (graph.ToString() != before) RequireBuilt(BuildPart::kPass, name);
}

#define RIDGELINE_RUN(pass) \
  if constexpr (IsBuilt(BuildPart::kPass, #pass)) RunAndNote(#pass, pass, graph)

void SettleControl(Graph& graph) {
  while (SimplifyControl(graph)) FoldConstants(graph);
}

void DecomposeDequantize(Graph& graph, bool only_constants) {
  RewriteValues(graph, [&](Value* value, Builder& builder) -> Value* {
    const auto* op = value->MadeBy<Dequantize>();
    if (op == nullptr || (only_constants && !InputOf(value)->fact.is_constant())) return nullptr;
    return op->Decompose(builder, value->producer->inputs).front();
  });
  FoldConstants(graph);
}

// Moves what it can of a quantised model from floats to its integers.
void UseIntegers(Graph& graph) {
  const bool is_quantized = std::ranges::any_of(graph.nodes(), [](const Node& node) {
    return node.op->As<Quantize>() != nullptr || node.op->As<Dequantize>() != nullptr;
  });
  if (!is_quantized) return;
  SinkDequantize(graph);
  FoldConstants(graph);
  MultiplyIntegers(graph);
  DecomposeDequantize(graph, /*only_constants=*/true);
  RecognizeRescales(graph);
  DecomposeDequantize(graph, /*only_constants=*/false);
}

}  // namespace

void Canonicalize(Graph& graph) {
  // One form for each pattern.
  RIDGELINE_RUN(MergeDuplicates);
  RIDGELINE_RUN(SimplifyArithmetic);

  // Patterns of single functions, before anything regroups them.
  RIDGELINE_RUN(RecognizeActivations);
  RIDGELINE_RUN(RecognizeNorms);
  RIDGELINE_RUN(RecognizeSoftmax);
}

void Optimize(Graph& graph) {
  const FoldingBudget budget(graph);
  FoldConstants(graph);
  RIDGELINE_RUN(SettleControl);
  RIDGELINE_RUN(RestoreBatchAxes);
  RIDGELINE_RUN(RemoveIdentities);
  RIDGELINE_RUN(UseIntegers);
  RIDGELINE_RUN(RecognizeRotations);
  Canonicalize(graph);
  RIDGELINE_RUN(JoinWindows);
  RIDGELINE_RUN(FuseAttention);
  RIDGELINE_RUN(RestoreGroupNorm);

  RIDGELINE_RUN(FoldLookups);
  RIDGELINE_RUN(ScatterRows);
  RIDGELINE_RUN(SinkViews);
  FoldConstants(graph);
  RIDGELINE_RUN(RemoveIdentities);
  RIDGELINE_RUN(FoldCrops);
  RIDGELINE_RUN(MergeAffine);
  RIDGELINE_RUN(FoldScales);
  RIDGELINE_RUN(FoldPads);
  RIDGELINE_RUN(SinkResizes);
  RIDGELINE_RUN(SplitGroups);
  RIDGELINE_RUN(SinkConcats);
  RIDGELINE_RUN(SplitSparseWindows);
  FoldConstants(graph);

  RIDGELINE_RUN(MergeElementwise);
  RIDGELINE_RUN(AttachRescales);
  RIDGELINE_RUN(AttachTails);
}

}  // namespace ridgeline
