#include "passes/optimize.h"

#include "passes/passes.h"

namespace ridgeline {

void Optimize(Graph& graph) {
  // One form for each pattern, with no uses by shape arithmetic.
  FoldConstants(graph);
  while (SimplifyControl(graph)) FoldConstants(graph);
  RestoreBatchAxes(graph);
  RemoveIdentities(graph);
  RecognizeRotations(graph);
  MergeDuplicates(graph);
  SimplifyArithmetic(graph);

  // Patterns of single functions, before anything regroups them.
  RecognizeActivations(graph);
  RecognizeNorms(graph);
  RecognizeSoftmax(graph);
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
  AttachTails(graph);
}

}  // namespace ridgeline
