#include "ops/control.h"

#include "base/check.h"
#include "ridgeline/sequence.h"

namespace ridgeline {

std::string Control::Attributes() const {
  return fmt::format("{}", static_cast<const void*>(this));
}

size_t Control::FirstCapture(size_t body, size_t input_count) const {
  for (const Body& later : std::span(bodies).subspan(body)) input_count -= later.captures;
  return input_count;
}

Value* BodyBuilder::AddParameter(Fact fact) {
  return graph_.AddInput(fmt::format("input{}", graph_.inputs().size()), std::move(fact));
}

Value* BodyBuilder::Capture(Value* outer) {
  Value*& stand_in = stand_ins_[outer];
  if (stand_in != nullptr) return stand_in;
  if (outer->fact.is_constant()) {
    stand_in = Builder(graph_, {}).Constant(outer->fact.constant);
  } else {
    stand_in = AddParameter(outer->fact);
    captured_.push_back(outer);
  }
  return stand_in;
}

Body BodyBuilder::Finish(std::span<Value* const> outputs) const {
  return {std::make_shared<const Graph>(graph_.Extract(outputs)), captured_.size()};
}

std::vector<Value*> Inline(Builder& builder, const Graph& graph, std::span<Value* const> inputs) {
  std::unordered_map<const Value*, Value*> copies;
  for (size_t i = 0; i < inputs.size(); ++i) copies[graph.inputs()[i]] = inputs[i];
  const auto copies_of = [&](const std::vector<Value*>& values) {
    std::vector<Value*> found;
    for (const Value* value : values) {
      Value*& copy = copies[value];
      if (copy == nullptr) copy = builder.Constant(value->fact.constant);
      found.push_back(copy);
    }
    return found;
  };
  for (const Node& node : graph.nodes()) {
    const std::vector<Value*> outputs = builder.AddNode(node.op, copies_of(node.inputs));
    outputs.front()->producer->origin = node.origin;
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i]->name = node.outputs[i]->name;
      copies[node.outputs[i]] = outputs[i];
    }
  }
  return copies_of(graph.outputs());
}

Fact Either(const Fact& a, const Fact& b) {
  RIDGELINE_REQUIRE(WhenPresent(a.type) == WhenPresent(b.type), "types {} and {} do not agree",
                    NameOf(a.type), NameOf(b.type));
  Fact fact{IsOptional(a.type) ? a.type : b.type};
  if (!a.shape || !b.shape || a.rank() != b.rank()) return fact;
  Dims& dims = fact.shape.emplace(a.dims());
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != b.dims()[axis]) dims[axis] = Dim::Unknown();
  }
  return fact;
}

Fact WithFreshSymbols(const Fact& fact) {
  Fact fresh{fact.type, fact.shape};
  if (!fresh.shape) return fresh;
  for (Dim& size : *fresh.shape) {
    if (!size.known()) size = Dim::Unknown();
  }
  return fresh;
}

}  // namespace ridgeline
