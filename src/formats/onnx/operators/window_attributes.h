#pragma once

#include <cstdint>
#include <vector>

#include "formats/onnx/node_context.h"
#include "ops/resize.h"
#include "ops/window.h"

namespace ridgeline::onnx {

// The validated window that the node's strides, dilations, pads, auto_pad and ceil_mode describe.
Window ReadWindow(const NodeContext& node, std::vector<int64_t> kernel);

// The attribute kernel_shape, or else the spatial sizes of the weights.
std::vector<int64_t> KernelOf(const NodeContext& node, size_t weights_index = 1);

// The attribute coordinate_transformation_mode.
Resize::Coordinates ReadCoordinates(const NodeContext& node);

}  // namespace ridgeline::onnx
