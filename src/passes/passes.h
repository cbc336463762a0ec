// The passes that Optimize runs. Each is one sweep, in the file of its name.
#pragma once

#include "graph/graph.h"

namespace ridgeline {

// Makes float16 and bfloat16 arithmetic float32. It runs even when the others do not.
void WidenHalves(Graph& graph);

// Evaluates what depends only on constants, and turns shape arithmetic into constants or into
// Dimensions nodes over the graph's inputs. Weights that are integers stay so.
void FoldConstants(Graph& graph);

// Inlines each branch that is sure to be taken, and moves captured values that have become
// constants into the bodies. Returns whether anything changed.
bool SimplifyControl(Graph& graph);

// reshape(transpose(reshape(x))) that only swaps the last two axes becomes one transpose.
void RestoreBatchAxes(Graph& graph);

// Drops nodes that change nothing, and joins neighbouring transposes and reshapes.
void RemoveIdentities(Graph& graph);

// Moves views, max pools, gathers and the like from dequantised tensors to their integers.
void SinkDequantize(Graph& graph);

// Makes a product of two dequantised tensors a product of their integers.
void MultiplyIntegers(Graph& graph);

// Makes the quantisation of a sum of scaled integers one Rescale.
void RecognizeRescales(Graph& graph);

// Keeps one of the nodes that have the same op and inputs.
void MergeDuplicates(Graph& graph);

// Replaces small powers, and division by or subtraction of a constant, with cheaper functions.
void SimplifyArithmetic(Graph& graph);

// Find GELU and SiLU, layer and RMS norm, and softmax where they are written out.
void RecognizeActivations(Graph& graph);
void RecognizeNorms(Graph& graph);
void RecognizeSoftmax(Graph& graph);

// Rotary position embedding becomes views and one elementwise step.
void RecognizeRotations(Graph& graph);

// Adds Swin's masks to the scores without the reshapes around them.
void JoinWindows(Graph& graph);

// Makes a scatter of elements whose indices are the same across each row a scatter of rows.
void ScatterRows(Graph& graph);

// Matmul, scale and masks, softmax, matmul become one Attention.
void FuseAttention(Graph& graph);

// Turns a one-hot matmul into a gather, and applies functions of a small table's rows to the table.
void FoldLookups(Graph& graph);

// Moves a matmul's reshape or transpose past elementwise work, which can then be its tail.
void SinkViews(Graph& graph);

// Turns a conv of a few wide groups into a concat of one for each.
void SplitGroups(Graph& graph);

// Moves a concat of convs' channels past elementwise work, which can then be their tails.
void SinkConcats(Graph& graph);

// Moves an enlarging resize past the pointwise conv that reads it, perhaps through a concat.
void SinkResizes(Graph& graph);

// Leaves at most one multiply and one add of each run of them with constants.
void MergeAffine(Graph& graph);

// Moves a constant per-channel multiply into the weights of the conv or matmul before it.
void FoldScales(Graph& graph);

// Takes a slice that drops the last outputs of a conv out of its padding.
void FoldCrops(Graph& graph);

// Moves zero padding into the window of the conv after it.
void FoldPads(Graph& graph);
void RestoreGroupNorm(Graph& graph);
void SplitSparseWindows(Graph& graph);

// Joins elementwise nodes whose results nothing else reads.
void MergeElementwise(Graph& graph);

// Joins a Rescale to the integer product before it.
void AttachRescales(Graph& graph);

// Joins an elementwise node to the matmul, conv or norm before it.
void AttachTails(Graph& graph);

}  // namespace ridgeline
