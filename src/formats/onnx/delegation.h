#pragma once

#include "formats/delegate.h"
#include "formats/model.h"
#include "formats/onnx/scope.h"

namespace ridgeline::onnx {

// Imports the model's graph into `scope`, which has its inputs, with each run of the nodes that a
// delegate takes as one node. Returns the outputs. Adds to `model` the tensors inside those runs
// that can be imported too, and the reasons why nodes were declined.
std::vector<Value*> ImportDelegating(const ModelFile& file, const ModelProto& proto,
                                     const Delegates& delegates, Scope& scope, Model& model);

}  // namespace ridgeline::onnx
