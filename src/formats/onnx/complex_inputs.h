#pragma once

#include "formats/onnx/node_context.h"

namespace ridgeline::onnx {

// entry.import(node). Of ONNX's own operators, those that only move elements take complex ones.
Outputs ImportMindingComplex(const Operator& entry, NodeContext& node);

}  // namespace ridgeline::onnx
