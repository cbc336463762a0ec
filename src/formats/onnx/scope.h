// Importing the nodes of one ONNX graph or function.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "formats/onnx/node_context.h"
#include "formats/onnx/proto.h"
#include "formats/onnx/tensor_reader.h"
#include "ops/control.h"

namespace ridgeline::onnx {

// What all the scopes of one model share.
struct ModelImport {
  // How deep subgraphs and function calls may lie in each other.
  static constexpr size_t kMaxDepth = 64;
  // How many nodes may be imported inside them, counting each expansion.
  static constexpr size_t kMaxNestedNodes = 500'000;

  // An error in a branch may be put off until it runs, but a passed limit must stop the import.
  void RequireWithinLimits() const;

  const ModelProto& model;
  TensorReader& tensors;
  size_t deepest = 0;
  size_t nested_nodes = 0;
};

// The names of one graph or function, and the values that they stand for. The caller defines the
// inputs, imports the nodes and looks up the outputs.
class Scope {
 public:
  // The scope of the model's own graph.
  Scope(Graph& graph, ModelImport& import)
      : graph_(&graph), import_(&import), opsets_(&import.model.opsets) {}

  // Throws if the name is empty or taken. A null value stands for an omitted input.
  void Define(std::string_view name, Value* value);
  // Throws if neither this scope nor one around it defines the name.
  Value* Lookup(std::string_view name) const;

  // Returns the outputs of `graph`, whose inputs are already defined.
  std::vector<Value*> ImportGraph(const GraphProto& graph);
  // Its three parts. The nodes may be in any order.
  void ImportInitializers(const GraphProto& graph);
  void ImportNodes(std::span<const NodeProto> nodes);
  std::vector<Value*> OutputsOf(const GraphProto& graph) const;

  bool Has(std::string_view name) const { return values_.contains(std::string(name)); }
  // A scope that sees this one's names. Its nodes go into `body`, or if that is null, in line.
  Scope Nested(BodyBuilder* body) const;
  // Imports a graph in such a scope.
  std::vector<Value*> ImportSubgraph(const GraphProto& graph, std::span<Value* const> inputs,
                                     BodyBuilder* body) const;

  std::unordered_map<std::string, Value*> TakeValues() && { return std::move(values_); }

 private:
  using Attributes = std::map<std::string_view, const AttributeProto*>;

  // Null for an input that the caller of a function omitted.
  Value* Find(std::string_view name) const;

  template <class Proto>
  void ImportInitializer(std::string_view name, const Proto& proto);
  NodeProto WithCallersAttributes(const NodeProto& node) const;
  void ImportNode(const NodeProto& node);
  void Name(Value& result, std::string_view name) const;
  // For the names in the subgraphs or the function of the node that is being imported.
  std::string InnerPrefix() const;
  Outputs ImportOperator(const NodeProto& node, const std::vector<Value*>& inputs) const;
  Outputs ImportForEachRank(const NodeProto& node, const std::vector<Value*>& inputs,
                            Value* unranked) const;
  Outputs ImportCall(const NodeProto& node, std::span<Value* const> inputs) const;

  Graph* graph_;
  ModelImport* import_;
  const Opsets* opsets_;
  const Scope* parent_ = nullptr;           // The scope whose names this one sees.
  BodyBuilder* body_ = nullptr;             // Set if the parent has another graph.
  const Attributes* attributes_ = nullptr;  // Those of the function that this is in.
  size_t depth_ = 0;
  std::string prefix_;          // Keeps the names of results apart from those of other scopes.
  std::string_view importing_;  // The first output of the node that is being imported.
  std::unordered_map<std::string, Value*> values_;
};

// What every importer is really given. Those of operators that hold graphs cast down to it.
class ScopedContext final : public NodeContext {
 public:
  ScopedContext(NodeContext context, const NodeProto& proto, const Scope& scope)
      : NodeContext(std::move(context)), proto(proto), scope(scope) {}

  // Throws unless the node has an attribute of this name and type.
  const AttributeProto& Attribute(std::string_view name, AttributeProto::Type type) const;

  const NodeProto& proto;
  const Scope& scope;
};

// The table entry for an importer that needs a ScopedContext.
template <Outputs (*kImport)(ScopedContext&)>
Outputs Scoped(NodeContext& node) {
  return kImport(static_cast<ScopedContext&>(node));
}

}  // namespace ridgeline::onnx
