// Deciding what runs each node.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "runtime/device_chain.h"

namespace ridgeline::runtime {

enum class Role : uint8_t {
  kKernel,   // A device runs it.
  kView,     // Binding turns it into strides.
  kShape,    // Shape arithmetic, which binding evaluates.
  kDynamic,  // The host runs it, as a stage of its own.
};

struct Site {
  Role role = Role::kKernel;
  const Device* device = nullptr;  // For kKernel.
  std::string reason;              // Why the first device declined the node, if it did.
  Precision precision = Precision::kF32;
};

// Takes apart the fused ops that no device accepts, and returns each node's site, in graph order.
// With `strict`, only the first device counts, and a plain op that it declines is an error.
// Nodes that a shape is computed from take plain sums in f32, since rounding there could change it.
std::vector<Site> Place(Graph& graph, const DeviceChain& chain, Precision precision, bool strict,
                        bool is_body);

}  // namespace ridgeline::runtime
