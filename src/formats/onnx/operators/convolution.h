// The bias of Conv and ConvTranspose.
#pragma once

#include "formats/onnx/node_context.h"

namespace ridgeline::onnx {

// Null if the node has none.
Value* BiasOf(const NodeContext& node, const Dim& filters);

Value* AddBias(Builder& builder, Value* y, Value* bias);

}  // namespace ridgeline::onnx
