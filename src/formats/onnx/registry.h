// Which ONNX operators Ridgeline imports.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "formats/onnx/node_context.h"
#include "ridgeline/model_info.h"

namespace ridgeline::onnx {

// Null if Ridgeline lacks the operator, or lacks it as `opset` defines it.
const Operator* FindOperator(std::string_view domain, std::string_view type, int64_t opset);

// What another operator makes of this node's attributes and first inputs.
Outputs ImportAs(NodeContext& node, std::string_view type, std::string_view domain = {});

// Throws one Error that lists all those that are not supported.
void RequireSupported(std::span<const OperatorInfo> operators);

}  // namespace ridgeline::onnx
