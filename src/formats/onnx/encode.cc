// The numbers are the field numbers of onnx.proto.
#include "formats/onnx/encode.h"

#include <protozero/pbf_writer.hpp>

#include "base/check.h"
#include "formats/onnx/proto.h"

namespace ridgeline::onnx {
namespace {

constexpr int64_t kInt4 = 22;
constexpr size_t kMaxMessage = (size_t{1} << 31) - 1;

std::string EncodeAttribute(const std::string& name, const NewNode::Attribute& value) {
  using Type = AttributeProto::Type;
  std::string message;
  AddBytes(message, 1, name);
  Type type = Type::kString;
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    type = Type::kInteger;
    AddInteger(message, 3, *integer);
  } else if (const auto* list = std::get_if<std::vector<int64_t>>(&value)) {
    type = Type::kIntegers;
    for (const int64_t item : *list) AddInteger(message, 8, item);
  } else {
    AddBytes(message, 4, std::get<std::string>(value));
  }
  AddInteger(message, 20, static_cast<int64_t>(type));
  return message;
}

}  // namespace

void AddBytes(std::string& message, uint32_t number, std::string_view bytes) {
  if (message.size() + bytes.size() + 16 > kMaxMessage) {
    ThrowUnsupported("an ONNX file holds at most 2 GB; write a bundle instead");
  }
  protozero::pbf_writer(message).add_bytes(number, bytes.data(), bytes.size());
}

void AddInteger(std::string& message, uint32_t number, int64_t value) {
  protozero::pbf_writer(message).add_int64(number, value);
}

std::string Entry(std::string_view key, std::string_view value) {
  std::string entry;
  AddBytes(entry, 1, key);
  AddBytes(entry, 2, value);
  return entry;
}

std::string Encode(const NewNode& node) {
  std::string message;
  for (const std::string& input : node.inputs) AddBytes(message, 1, input);
  AddBytes(message, 2, node.output);
  AddBytes(message, 3, node.name.empty() ? node.output : node.name);
  AddBytes(message, 4, node.op_type);
  for (const auto& [name, value] : node.attributes)
    AddBytes(message, 5, EncodeAttribute(name, value));
  if (!node.domain.empty()) AddBytes(message, 7, node.domain);
  return message;
}

std::string Opset(std::string_view domain, int64_t version) {
  std::string opset;
  AddBytes(opset, 1, domain);
  AddInteger(opset, 2, version);
  return opset;
}

std::string Heading(const NewTensor& tensor) {
  std::string message;
  for (const int64_t size : tensor.values.shape()) AddInteger(message, 1, size);
  AddInteger(message, 2, tensor.nibbles ? kInt4 : static_cast<int64_t>(tensor.values.type()));
  AddBytes(message, 8, tensor.name);
  return message;
}

std::string_view BytesOf(const Tensor& dense) {
  return {reinterpret_cast<const char*>(dense.raw_data()), dense.layout().bytes()};
}

std::string Declaration(std::string_view name, const Fact& fact) {
  std::string message;
  AddBytes(message, 1, name);
  if (fact.type == DataType::kUndefined) return message;
  if (SizeOf(fact.type) == 0)
    ThrowUnsupported("'{}' is not a tensor, and cannot be handed over", name);
  std::string tensor;
  AddInteger(tensor, 1, static_cast<int64_t>(fact.type));
  std::string shape;
  for (const Dim& dim : fact.shape.value_or(Dims())) {
    std::string axis;
    if (dim.known()) AddInteger(axis, 1, dim.value());
    AddBytes(shape, 1, axis);
  }
  if (fact.shape) AddBytes(tensor, 2, shape);
  std::string type;
  AddBytes(type, 1, tensor);
  AddBytes(message, 2, type);
  return message;
}

}  // namespace ridgeline::onnx
