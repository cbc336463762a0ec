#pragma once

#include "graph/graph.h"

namespace ridgeline {

// Runs the folding and fusion passes that suit every device. The graph's inputs, and the number
// and order of its outputs, stay as they are.
void Optimize(Graph& graph);

// Only those that find activations, norms and softmax. Constants must be folded.
void Canonicalize(Graph& graph);

}  // namespace ridgeline
