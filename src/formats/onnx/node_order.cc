#include "formats/onnx/node_order.h"

#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "base/check.h"
#include "formats/onnx/source_node.h"

namespace ridgeline::onnx {
namespace {

std::unordered_map<std::string_view, size_t> Producers(std::span<const NodeProto> nodes) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const std::string_view output : nodes[index].outputs) {
      if (!output.empty()) producers.emplace(output, index);
    }
  }
  return producers;
}

using Names = std::vector<std::string_view>;

// The names that `graph` takes from the graphs around it.
Names NamesCaptured(const GraphProto& graph) {
  std::unordered_set<std::string_view> seen;
  for (const ValueInfoProto& input : graph.inputs) seen.insert(input.name);
  for (const TensorProto& tensor : graph.initializers) seen.insert(tensor.name);
  for (const SparseTensorProto& tensor : graph.sparse_initializers) seen.insert(tensor.values.name);
  for (const NodeProto& node : graph.nodes) seen.insert(node.outputs.begin(), node.outputs.end());
  Names captured;
  const auto read = [&](std::string_view name) {
    if (seen.insert(name).second) captured.push_back(name);
  };
  for (const NodeProto& node : graph.nodes) {
    for (const std::string_view name : NamesRead(node)) read(name);
  }
  for (const ValueInfoProto& output : graph.outputs) read(output.name);
  return captured;
}

}  // namespace

// CountOperators has bounded the depth.
Names NamesRead(const NodeProto& node) {
  Names names = node.inputs;
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.type != AttributeProto::Type::kGraph) continue;
    const Names captured = NamesCaptured(ParseGraph(attribute.message));
    names.insert(names.end(), captured.begin(), captured.end());
  }
  return names;
}

// A depth-first search, with its own stack because a chain may be as long as the graph.
std::vector<const NodeProto*> TopologicalOrder(std::span<const NodeProto> nodes) {
  enum class State : uint8_t { kUnseen, kWaiting, kPlaced };
  const auto producers = Producers(nodes);
  std::vector<State> states(nodes.size(), State::kUnseen);
  std::vector<Names> reads;
  for (const NodeProto& node : nodes) reads.push_back(NamesRead(node));
  std::vector<size_t> inputs_seen(nodes.size());
  std::vector<size_t> stack;
  std::vector<const NodeProto*> order;
  for (size_t root = 0; root < nodes.size(); ++root) {
    if (states[root] == State::kUnseen) stack.push_back(root);
    while (!stack.empty()) {
      const size_t index = stack.back();
      const NodeProto& node = nodes[index];
      if (inputs_seen[index] == reads[index].size()) {
        states[index] = State::kPlaced;
        order.push_back(&node);
        stack.pop_back();
        continue;
      }
      states[index] = State::kWaiting;
      const auto producer = producers.find(reads[index][inputs_seen[index]++]);
      if (producer == producers.end() || states[producer->second] == State::kPlaced) continue;
      RIDGELINE_REQUIRE(states[producer->second] == State::kUnseen,
                        "the graph has a cycle: {} reads '{}', which depends on that node",
                        Describe(node), producer->first);
      stack.push_back(producer->second);
    }
  }
  return order;
}

}  // namespace ridgeline::onnx
