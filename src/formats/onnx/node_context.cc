#include "formats/onnx/node_context.h"

#include <algorithm>
#include <type_traits>
#include <utility>

#include "base/check.h"
#include "formats/onnx/proto.h"
#include "formats/onnx/tensor_reader.h"
#include "ops/elementwise.h"

namespace ridgeline::onnx {
namespace {

using Type = AttributeProto::Type;

void RequireType(const AttributeProto& attribute, Type type, std::string_view description) {
  RIDGELINE_REQUIRE(attribute.type == type, "attribute '{}' must be {}", attribute.name,
                    description);
}

template <class T>
T LastOrZero(const std::vector<T>& values) {
  return values.empty() ? T() : values.back();
}

template <class T>
T ValueOf(const AttributeProto& attribute, TensorReader& tensors) {
  if constexpr (std::is_same_v<T, int64_t>) {
    RequireType(attribute, Type::kInteger, "an integer");
    return LastOrZero(attribute.integers);
  } else if constexpr (std::is_same_v<T, float>) {
    RequireType(attribute, Type::kFloat, "a float");
    return LastOrZero(attribute.floats);
  } else if constexpr (std::is_same_v<T, std::string>) {
    RequireType(attribute, Type::kString, "a string");
    return T(LastOrZero(attribute.strings));
  } else if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
    RequireType(attribute, Type::kIntegers, "a list of integers");
    return attribute.integers;
  } else if constexpr (std::is_same_v<T, std::vector<float>>) {
    RequireType(attribute, Type::kFloats, "a list of floats");
    return attribute.floats;
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    RequireType(attribute, Type::kStrings, "a list of strings");
    return T(attribute.strings.begin(), attribute.strings.end());
  } else {
    if (attribute.type == Type::kSparseTensor) {
      return tensors.Read(ParseSparseTensor(attribute.message));
    }
    RequireType(attribute, Type::kTensor, "a tensor");
    return tensors.Read(ParseTensor(attribute.message));
  }
}

}  // namespace

NodeContext::NodeContext(Graph& graph, Origin origin, const NodeProto& node, int64_t opset,
                         std::vector<Value*> inputs, TensorReader& tensors)
    : Builder(graph, std::move(origin)),
      node_(node),
      opset_(opset),
      inputs_(std::move(inputs)),
      tensors_(tensors) {}

Value* NodeContext::OptionalInput(size_t index) const {
  inputs_asked_for_ = std::max(inputs_asked_for_, index + 1);
  return index < inputs_.size() ? inputs_[index] : nullptr;
}

Value* NodeContext::Input(size_t index) const {
  Value* input = OptionalInput(index);
  RIDGELINE_REQUIRE(input != nullptr, "input {} is missing", index);
  return input;
}

std::vector<Value*> NodeContext::Inputs() const {
  std::vector<Value*> inputs = {Input(0)};
  while (inputs.size() < inputs_.size()) inputs.push_back(Input(inputs.size()));
  return inputs;
}

bool NodeContext::HasComplexInput() const {
  return std::ranges::any_of(
      inputs_, [](const Value* x) { return x != nullptr && IsComplex(x->fact.type); });
}

void NodeContext::RequireNoExtraInputs() const {
  for (size_t index = inputs_asked_for_; index < inputs_.size(); ++index) {
    RIDGELINE_REQUIRE(inputs_[index] == nullptr, "it has {} inputs, but takes {} in opset {}",
                      inputs_.size(), inputs_asked_for_, opset_);
  }
}

size_t NodeContext::output_count() const { return node_.outputs.size(); }

bool NodeContext::WantsOutput(size_t index) const {
  return index < node_.outputs.size() && !node_.outputs[index].empty();
}

template <class T>
std::optional<T> NodeContext::Find(std::string_view name) const {
  const auto found = std::ranges::find(node_.attributes, name, &AttributeProto::name);
  if (found == node_.attributes.end()) return std::nullopt;
  return ValueOf<T>(*found, tensors_);
}

template <class T>
T NodeContext::Get(std::string_view name) const {
  std::optional<T> value = Find<T>(name);
  if (!value) ThrowInvalid("attribute '{}' is missing", name);
  return *std::move(value);
}

#define RIDGELINE_ATTRIBUTE_TYPE(T)                                            \
  template std::optional<T> NodeContext::Find<T>(std::string_view name) const; \
  template T NodeContext::Get<T>(std::string_view name) const
RIDGELINE_ATTRIBUTE_TYPE(int64_t);
RIDGELINE_ATTRIBUTE_TYPE(float);
RIDGELINE_ATTRIBUTE_TYPE(std::string);
RIDGELINE_ATTRIBUTE_TYPE(Tensor);
RIDGELINE_ATTRIBUTE_TYPE(std::vector<int64_t>);
RIDGELINE_ATTRIBUTE_TYPE(std::vector<float>);
RIDGELINE_ATTRIBUTE_TYPE(std::vector<std::string>);
#undef RIDGELINE_ATTRIBUTE_TYPE

Value* NodeContext::IntegerList(std::string_view name, int64_t input_since, size_t index) {
  if (opset_ < input_since) {
    const auto values = Find<std::vector<int64_t>>(name);
    return values ? Integers(*values) : nullptr;
  }
  // Ignoring it would silently give the operator's default.
  RIDGELINE_REQUIRE(std::ranges::count(node_.attributes, name, &AttributeProto::name) == 0,
                    "'{}' must be an input, not an attribute, from opset {}", name, input_since);
  Value* list = OptionalInput(index);
  const bool is_int32 = list != nullptr && list->fact.type == DataType::kI32;
  return is_int32 ? Cast(*this, list, DataType::kI64) : list;
}

}  // namespace ridgeline::onnx
