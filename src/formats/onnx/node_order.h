#pragma once

#include <span>
#include <vector>

#include "formats/onnx/proto.h"

namespace ridgeline::onnx {

// What the node or its subgraphs read from the graph that it is in.
std::vector<std::string_view> NamesRead(const NodeProto& node);

// The nodes, each after those that make what it or its subgraphs read, and otherwise in their given
// order. Throws an InvalidError that names a tensor on a cycle.
std::vector<const NodeProto*> TopologicalOrder(std::span<const NodeProto> nodes);

}  // namespace ridgeline::onnx
