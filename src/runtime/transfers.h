// Keeping down the copies between the host and devices with memory of their own.
#pragma once

#include <span>
#include <vector>

#include "runtime/program.h"

namespace ridgeline::runtime {

// Finds the islands: connected nodes on one such device, with so little work that copying their
// tensors would cost more. `sites` are those of the graph's nodes; returns their places there.
// The inputs and outputs of a body are always on the host.
std::vector<size_t> FindIslands(const Graph& graph, std::span<const Site> sites, bool is_body);

// Reorders the instructions so that those in one memory lie together.
void GroupByMemory(Program& program);

}  // namespace ridgeline::runtime
