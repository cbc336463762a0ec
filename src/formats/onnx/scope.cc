#include "formats/onnx/scope.h"

#include <algorithm>

#include "base/check.h"
#include "formats/onnx/complex_inputs.h"
#include "formats/onnx/node_order.h"
#include "formats/onnx/operators/containers.h"
#include "formats/onnx/registry.h"
#include "formats/onnx/source_node.h"
#include "graph/unknown_rank.h"
#include "ops/branch.h"
#include "ridgeline/sequence.h"

namespace ridgeline::onnx {
namespace {

// The input whose rank an importer asked for, or else one that it may follow from. May be null.
Value* FindUnranked(const std::vector<Value*>& inputs, const Fact* asked) {
  Value* found = nullptr;
  for (Value* input : inputs) {
    if (input == nullptr || input->fact.shape || IsContainer(input->fact.type)) continue;
    if (found == nullptr || &input->fact == asked) found = input;
  }
  return found;
}

// Those of `outputs` that the node names.
Outputs NamedOutputs(const NodeProto& node, const Outputs& outputs) {
  Outputs named;
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.outputs[index].empty()) continue;
    RIDGELINE_REQUIRE(index < outputs.size() && outputs[index] != nullptr,
                      "it names '{}' as output {}, which the operator does not give",
                      node.outputs[index], index);
    named.push_back(outputs[index]);
  }
  return named;
}

}  // namespace

void ModelImport::RequireWithinLimits() const {
  RIDGELINE_REQUIRE(
      deepest <= kMaxDepth,
      "its subgraphs and functions nest more than {} deep, or a function calls itself", kMaxDepth);
  RIDGELINE_REQUIRE(nested_nodes <= kMaxNestedNodes,
                    "its subgraphs and functions expand to more than {} nodes", kMaxNestedNodes);
}

const AttributeProto& ScopedContext::Attribute(std::string_view name,
                                               AttributeProto::Type type) const {
  const auto found = std::ranges::find(proto.attributes, name, &AttributeProto::name);
  RIDGELINE_REQUIRE(found != proto.attributes.end() && found->type == type,
                    "attribute '{}' is missing or of the wrong type", name);
  return *found;
}

void Scope::Define(std::string_view name, Value* value) {
  RIDGELINE_REQUIRE(!name.empty(), "a tensor has no name");
  const bool is_new = values_.emplace(name, value).second;
  RIDGELINE_REQUIRE(is_new, "tensor '{}' is defined more than once", name);
}

Value* Scope::Find(std::string_view name) const {
  if (const auto found = values_.find(std::string(name)); found != values_.end()) {
    return found->second;
  }
  RIDGELINE_REQUIRE(parent_ != nullptr,
                    "tensor '{}' is missing: no input, initializer or node defines it", name);
  Value* outer = parent_->Find(name);
  return outer != nullptr && body_ != nullptr ? body_->Capture(outer) : outer;
}

Value* Scope::Lookup(std::string_view name) const {
  Value* value = Find(name);
  RIDGELINE_REQUIRE(value != nullptr, "the call omits the function's input '{}'", name);
  return value;
}

Scope Scope::Nested(BodyBuilder* body) const {
  Scope scope(body != nullptr ? body->graph() : *graph_, *import_);
  scope.opsets_ = opsets_;
  scope.parent_ = this;
  scope.body_ = body;
  scope.attributes_ = attributes_;
  scope.depth_ = depth_ + 1;
  scope.prefix_ = InnerPrefix();
  import_->deepest = std::max(import_->deepest, scope.depth_);
  ++import_->nested_nodes;
  import_->RequireWithinLimits();
  return scope;
}

template <class Proto>
void Scope::ImportInitializer(std::string_view name, const Proto& proto) {
  Tensor tensor;
  try {
    tensor = import_->tensors.Read(proto);
  } catch (const Error&) {
    RethrowWithContext(fmt::format("initializer '{}'", name));
  }
  Define(name, Builder(*graph_, {}).Constant(std::move(tensor)));
}

std::vector<Value*> Scope::ImportGraph(const GraphProto& graph) {
  ImportInitializers(graph);
  ImportNodes(graph.nodes);
  return OutputsOf(graph);
}

void Scope::ImportInitializers(const GraphProto& graph) {
  for (const TensorProto& proto : graph.initializers) ImportInitializer(proto.name, proto);
  for (const SparseTensorProto& proto : graph.sparse_initializers) {
    ImportInitializer(proto.values.name, proto);
  }
}

std::vector<Value*> Scope::OutputsOf(const GraphProto& graph) const {
  std::vector<Value*> outputs;
  outputs.reserve(graph.outputs.size());
  for (const ValueInfoProto& output : graph.outputs) outputs.push_back(Lookup(output.name));
  return outputs;
}

std::vector<Value*> Scope::ImportSubgraph(const GraphProto& graph, std::span<Value* const> inputs,
                                          BodyBuilder* body) const {
  RIDGELINE_REQUIRE(graph.inputs.size() == inputs.size(), "its subgraph takes {} inputs, not {}",
                    graph.inputs.size(), inputs.size());
  Scope scope = Nested(body);
  for (size_t i = 0; i < inputs.size(); ++i) scope.Define(graph.inputs[i].name, inputs[i]);
  return scope.ImportGraph(graph);
}

void Scope::ImportNodes(std::span<const NodeProto> nodes) {
  if (depth_ > 0) import_->nested_nodes += nodes.size();
  for (const NodeProto* node : TopologicalOrder(nodes)) {
    try {
      if (attributes_ != nullptr) {
        ImportNode(WithCallersAttributes(*node));
      } else {
        ImportNode(*node);
      }
    } catch (const Error&) {
      import_->RequireWithinLimits();  // That message needs no list of the nodes around it.
      RethrowWithContext(Describe(*node));
    }
  }
}

NodeProto Scope::WithCallersAttributes(const NodeProto& node) const {
  NodeProto resolved = node;
  resolved.attributes.clear();
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      resolved.attributes.push_back(attribute);
    } else if (const auto given = attributes_->find(attribute.reference);
               given != attributes_->end()) {
      resolved.attributes.emplace_back(*given->second).name = attribute.name;
    }
  }
  return resolved;
}

void Scope::ImportNode(const NodeProto& node) {
  RIDGELINE_REQUIRE(!node.outputs.empty(), "it has no outputs");
  std::vector<Value*> inputs;
  inputs.reserve(node.inputs.size());
  for (const std::string_view name : node.inputs) {
    inputs.push_back(name.empty() ? nullptr : Find(name));
  }
  importing_ = node.outputs.front();
  const Outputs outputs = ImportOperator(node, inputs);
  auto next = outputs.begin();
  for (const std::string_view name : node.outputs) {
    if (name.empty()) continue;
    Value* result = *next++;
    Define(name, result);
    if (result->producer != nullptr) Name(*result, name);
  }
}

// A value keeps its first name, unless that is from inside the node.
void Scope::Name(Value& result, std::string_view name) const {
  if (result.name.empty() || result.name.starts_with(InnerPrefix())) {
    result.name.assign(prefix_).append(name);
  }
}

std::string Scope::InnerPrefix() const {
  constexpr size_t kMaxLength = 256;  // Or the names could take far more memory than the file.
  const std::string prefix = fmt::format("{}{}/", prefix_, importing_);
  return prefix.substr(prefix.size() - std::min(prefix.size(), kMaxLength));
}

Outputs Scope::ImportOperator(const NodeProto& node, const std::vector<Value*>& inputs) const {
  const int64_t opset = import_->model.OpsetOf(node.domain, *opsets_);
  const Operator* entry = FindOperator(node.domain, node.op_type, opset);
  if (entry == nullptr) return NamedOutputs(node, ImportCall(node, inputs));
  const Origin origin = OriginOf(node);
  Builder builder(*graph_, origin);
  ScopedContext context(
      {*graph_, origin, node, opset, AdmitInputs(builder, node.op_type, inputs), import_->tensors},
      node, *this);
  try {
    const Outputs outputs = ImportMindingComplex(*entry, context);
    context.RequireNoExtraInputs();
    return NamedOutputs(node, outputs);
  } catch (const UnknownRankError& error) {
    Value* unranked = FindUnranked(inputs, error.fact);
    if (unranked == nullptr) throw;
    return ImportForEachRank(node, inputs, unranked);
  }
}

Outputs Scope::ImportForEachRank(const NodeProto& node, const std::vector<Value*>& inputs,
                                 Value* unranked) const {
  Builder builder(*graph_, OriginOf(node));
  return AddRankSwitch(builder, unranked, [&](BodyBuilder& body, Value* ranked) {
    std::vector<Value*> inner = inputs;
    for (Value*& input : inner) {
      if (input != nullptr) input = input == unranked ? ranked : body.Capture(input);
    }
    return Nested(&body).ImportOperator(node, inner);
  });
}

Outputs Scope::ImportCall(const NodeProto& node, std::span<Value* const> inputs) const {
  const FunctionProto* function = import_->model.FunctionFor(node);
  if (function == nullptr) ThrowUnsupported("the operator is not supported");
  RIDGELINE_REQUIRE(inputs.size() <= function->inputs.size(),
                    "it has {} inputs, but its function takes {}", inputs.size(),
                    function->inputs.size());
  Attributes attributes;
  for (const AttributeProto& given : node.attributes) attributes.emplace(given.name, &given);
  for (const AttributeProto& fallback : function->defaults) {
    attributes.emplace(fallback.name, &fallback);
  }
  Scope scope = Nested(nullptr);
  scope.parent_ = nullptr;
  scope.opsets_ = &function->opsets;
  scope.attributes_ = &attributes;
  for (size_t i = 0; i < function->inputs.size(); ++i) {
    scope.Define(function->inputs[i], i < inputs.size() ? inputs[i] : nullptr);
  }
  scope.ImportNodes(function->nodes);
  Outputs outputs;
  for (const std::string_view name : function->outputs) outputs.push_back(scope.Find(name));
  return outputs;
}

}  // namespace ridgeline::onnx
