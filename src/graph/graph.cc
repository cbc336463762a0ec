#include "graph/graph.h"

#include <type_traits>
#include <unordered_map>
#include <unordered_set>

#include "base/check.h"
#include "base/saturating_cast.h"
#include "base/type_dispatch.h"

namespace ridgeline {
namespace {

void RequireBuiltType(DataType type) {
  if (SizeOf(type) > 0) RequireBuilt(BuildPart::kType, NameOf(type));
}

}  // namespace

std::vector<const Fact*> Node::InputFacts() const {
  std::vector<const Fact*> facts;
  facts.reserve(inputs.size());
  for (const Value* input : inputs) facts.push_back(&input->fact);
  return facts;
}

std::string Node::Describe() const {
  if (origin.empty()) return fmt::format("{} node", op->Name());
  const SourceNode& source = *origin.front();
  std::string text = source.op_type + " node";
  if (!source.name.empty()) text += " '" + source.name + "'";
  if (!source.module.empty()) text += " in " + source.module;
  return Printable(text);
}

Value* Graph::AddInput(std::string name, Fact fact) {
  RequireBuiltType(fact.type);
  return inputs_.emplace_back(&values_.emplace_back(Value{std::move(fact), std::move(name)}));
}

void Graph::AddOutput(Value* value) {
  ++value->uses;
  outputs_.push_back(value);
}

Node& Graph::Insert(std::list<Node>::iterator position, Node node, std::vector<Fact> output_facts) {
  const auto inserted = nodes_.insert(position, std::move(node));
  inserted->position = inserted;
  for (Value* input : inserted->inputs) ++input->uses;
  for (Fact& fact : output_facts) {
    inserted->outputs.push_back(
        &values_.emplace_back(Value{.fact = std::move(fact), .producer = &*inserted}));
  }
  return *inserted;
}

Graph Graph::Extract(std::span<Value* const> outputs) const {
  std::unordered_set<const Node*> needed;
  for (const Value* output : outputs) needed.insert(output->producer);
  for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
    if (!needed.contains(&*node)) continue;
    for (const Value* input : node->inputs) needed.insert(input->producer);
  }

  Graph graph;
  std::unordered_map<const Value*, Value*> copies;
  for (const Value* input : inputs_) copies[input] = graph.AddInput(input->name, input->fact);
  const auto copy_of = [&](const Value* value) {
    Value*& copy = copies[value];
    if (copy == nullptr) copy = &graph.values_.emplace_back(Value{value->fact});  // A constant.
    return copy;
  };
  for (const Node& node : nodes_) {
    if (!needed.contains(&node)) continue;
    Node copy = {.op = node.op, .origin = node.origin};
    for (const Value* input : node.inputs) copy.inputs.push_back(copy_of(input));
    std::vector<Fact> facts;
    for (const Value* output : node.outputs) facts.push_back(output->fact);
    const Node& added = graph.Insert(graph.nodes_.end(), std::move(copy), std::move(facts));
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      added.outputs[i]->name = node.outputs[i]->name;
      copies[node.outputs[i]] = added.outputs[i];
    }
  }
  for (const Value* output : outputs) graph.AddOutput(copy_of(output));
  return graph;
}

std::string Graph::ToString() const {
  std::unordered_map<const Value*, std::string> names;
  for (const Value* input : inputs_) names[input] = Printable(input->name);
  const auto list = [&](const std::vector<Value*>& values) {
    std::string text;
    for (const Value* value : values) {
      if (!text.empty()) text += ", ";
      const auto name = names.find(value);
      text += name != names.end() ? name->second : "constant " + value->fact.ToString();
    }
    return text;
  };
  std::string text;
  for (const Node& node : nodes_) {
    for (const Value* output : node.outputs) {
      const std::string name = "%" + std::to_string(names.size());
      names[output] = name;
      text += fmt::format("{}: {} ", name, Printable(output->fact.ToString()));
    }
    text += fmt::format("= {}{{{}}}({})\n", node.op->Name(), Printable(node.op->Attributes()),
                        list(node.inputs));
  }
  return text + "return " + list(outputs_) + "\n";
}

Builder::Builder(Graph& graph, Origin origin)
    : graph_(graph), origin_(std::move(origin)), position_(graph.nodes_.end()) {}

std::vector<Value*> Builder::AddNode(std::shared_ptr<const Op> op, std::vector<Value*> inputs) {
  Node node = {.op = std::move(op), .inputs = std::move(inputs), .origin = origin_};
  std::vector<Fact> facts = node.op->Infer(node.InputFacts());
  if (node.op->As<ViewOp>() == nullptr) RequireBuilt(BuildPart::kKernel, node.op->Name());
  for (const Fact& fact : facts) RequireBuiltType(fact.type);
  return graph_.Insert(position_, std::move(node), std::move(facts)).outputs;
}

Value* Builder::Constant(Tensor tensor) {
  RequireBuiltType(tensor.type());
  return &graph_.values_.emplace_back(Value{Fact::Of(std::move(tensor))});
}

Value* Builder::Scalar(DataType type, double value) {
  Tensor tensor(type, {});
  Dispatch(AllTypes(), type, [&]<class T>() {
    using Number = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
    *tensor.data<T>() = static_cast<T>(SaturatingCast<Number>(value));
  });
  return Constant(std::move(tensor));
}

Value* Builder::Integers(const std::vector<int64_t>& values) {
  return Constant(Tensor::From({std::ssize(values)}, values));
}

}  // namespace ridgeline
