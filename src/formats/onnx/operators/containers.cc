// Sequences and optionals.
#include "formats/onnx/operators/containers.h"

#include <utility>

#include "base/check.h"
#include "formats/onnx/scope.h"
#include "ops/sequences.h"
#include "ridgeline/sequence.h"

namespace ridgeline::onnx {
namespace {

// In a run, an optional is its value or an undefined tensor, so these only change the type.
std::vector<Tensor> RunWrap(const ControlCall& call) {
  return {call.inputs.empty() ? Tensor() : call.inputs[0]};
}

std::vector<Tensor> RunUnwrap(const ControlCall& call) {
  RIDGELINE_REQUIRE(call.inputs[0].defined(), "the optional has no value");
  return {call.inputs[0]};
}

std::vector<Tensor> RunHasValue(const ControlCall& call) {
  return {Tensor::From<bool>({}, {call.inputs[0].defined()})};
}

Outputs ImportOptional(ScopedContext& node) {
  if (Value* x = node.OptionalInput(0)) {
    const Fact fact = WithFreshSymbols({OptionalOf(x->fact.type), x->fact.shape});
    return {node.Add(Control("optional", RunWrap, {fact}), {x})};
  }
  const ValueInfoProto type =
      ParseType(node.Attribute("type", AttributeProto::Type::kType).message);
  return {node.Add(Control("optional", RunWrap, {{OptionalOf(DeclaredType(type))}}), {})};
}

Outputs ImportOptionalHasElement(NodeContext& node) {
  Value* x = node.OptionalInput(0);
  if (x == nullptr || !IsOptional(x->fact.type)) {
    return {node.Scalar(DataType::kBool, x != nullptr ? 1 : 0)};
  }
  return {node.Add(Control("has_value", RunHasValue, {{DataType::kBool, Dims()}}), {x})};
}

// AdmitInputs has done the work.
Outputs ImportOptionalGetElement(NodeContext& node) { return {node.Input(0)}; }

Outputs ImportSequenceEmpty(NodeContext& node) {
  return {ListItems(node, ToDataType(node.Get<int64_t>("dtype", 1)), {})};
}

Outputs ImportSequenceConstruct(NodeContext& node) {
  return {ListItems(node, node.Input(0)->fact.type, node.Inputs())};
}

Outputs ImportSequenceLength(NodeContext& node) { return {CountItems(node, node.Input(0))}; }

Outputs ImportSequenceAt(NodeContext& node) { return {ItemAt(node, node.Input(0), node.Input(1))}; }

Outputs ImportSequenceInsert(NodeContext& node) {
  return {InsertItem(node, node.Input(0), node.Input(1), node.OptionalInput(2))};
}

Outputs ImportSequenceErase(NodeContext& node) {
  return {EraseItem(node, node.Input(0), node.OptionalInput(1))};
}

Outputs ImportSplitToSequence(NodeContext& node) {
  return {SplitIntoItems(node, node.Input(0), node.IntegerList("split", 0, 1),
                         node.Get<int64_t>("axis", 0), node.Flag("keepdims", true))};
}

Outputs ImportConcatFromSequence(NodeContext& node) {
  return {JoinItems(node, node.Input(0), node.Get<int64_t>("axis"), node.Flag("new_axis"))};
}

constexpr Operator kOperators[] = {
    {"ConcatFromSequence", ImportConcatFromSequence},
    {"Optional", Scoped<ImportOptional>},
    {"OptionalGetElement", ImportOptionalGetElement},
    {"OptionalHasElement", ImportOptionalHasElement},
    {"SequenceAt", ImportSequenceAt},
    {"SequenceConstruct", ImportSequenceConstruct},
    {"SequenceEmpty", ImportSequenceEmpty},
    {"SequenceErase", ImportSequenceErase},
    {"SequenceInsert", ImportSequenceInsert},
    {"SequenceLength", ImportSequenceLength},
    {"SplitToSequence", ImportSplitToSequence},
};

}  // namespace

std::span<const Operator> ContainerOperators() { return kBuiltOperators<kOperators>; }

std::vector<Value*> AdmitInputs(Builder& builder, std::string_view type,
                                std::vector<Value*> inputs) {
  if (type == "Identity" || type == "Loop" || type == "OptionalHasElement") return inputs;
  const bool takes_sequences =
      type.starts_with("Sequence") || type.starts_with("Optional") || type == "ConcatFromSequence";
  for (Value*& input : inputs) {
    if (input == nullptr) continue;
    const Fact& fact = input->fact;
    RIDGELINE_REQUIRE(takes_sequences || !IsSequence(fact.type), "it takes tensors, not a {}",
                      NameOf(fact.type));
    if (!IsOptional(fact.type)) continue;
    const Fact value = WithFreshSymbols({WhenPresent(fact.type), fact.shape});
    input = builder.Add(Control("get_value", RunUnwrap, {value}), {input});
  }
  return inputs;
}

DataType DeclaredType(const ValueInfoProto& value) {
  if (!value.other_kind.empty()) ThrowUnsupported("{} is not supported", value.other_kind);
  return value.InContainers(ToDataType(value.element_type));
}

}  // namespace ridgeline::onnx
