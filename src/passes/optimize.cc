#include "passes/optimize.h"

#include <algorithm>

#include "ops/quantize.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ridgeline {
namespace {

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
  MergeDuplicates(graph);
  SimplifyArithmetic(graph);

  // Patterns of single functions, before anything regroups them.
  RecognizeActivations(graph);
  RecognizeNorms(graph);
  RecognizeSoftmax(graph);
}

void Optimize(Graph& graph) {
  FoldConstants(graph);
  while (SimplifyControl(graph)) FoldConstants(graph);
  RestoreBatchAxes(graph);
  RemoveIdentities(graph);
  UseIntegers(graph);
  RecognizeRotations(graph);
  Canonicalize(graph);
  FuseAttention(graph);
  RestoreGroupNorm(graph);

  FoldLookups(graph);
  SinkViews(graph);
  FoldConstants(graph);
  RemoveIdentities(graph);
  FoldCrops(graph);
  MergeAffine(graph);
  FoldScales(graph);
  FoldPads(graph);
  SplitGroups(graph);
  SinkConcats(graph);
  SplitSparseWindows(graph);
  FoldConstants(graph);

  MergeElementwise(graph);
  AttachRescales(graph);
  AttachTails(graph);
}

}  // namespace ridgeline
