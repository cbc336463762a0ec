// Functions of one tensor, such as activations, which become tables.
#pragma once

#include <vector>

#include "base/function_ref.h"
#include "quant/dataflow.h"

namespace ridgeline::quant {

// The longest run of elementwise nodes from `first` on that computes one named, continuous function
// of `x`, in order. Empty if there is none, or if scaling, shifting and clamping would do.
std::vector<const Node*> FindFunction(const Dataflow& flow, const Node& first, const Value* x,
                                      FunctionRef<bool(const Node*)> is_free);

// That function's values at the float32 `points`.
Tensor EvaluateFunction(const std::vector<const Node*>& nodes, const Value* x,
                        const Tensor& points);

}  // namespace ridgeline::quant
