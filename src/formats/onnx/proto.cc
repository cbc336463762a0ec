// The numbers in each switch are the field numbers of onnx.proto.
#include "formats/onnx/proto.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <unordered_set>

#include "formats/onnx/wire.h"
#include "ridgeline/sequence.h"

namespace ridgeline::onnx {
namespace {

// Calls read(field, result) on each field of `message`.
template <class Message>
Message Parse(std::string_view message, void (*read)(const Field&, Message&)) {
  Message result = {};
  ForEachField(message, [&](const Field& field) { read(field, result); });
  return result;
}

std::string_view CanonicalDomain(std::string_view domain) {
  return domain == "ai.onnx" ? std::string_view() : domain;
}

void AddEntry(const Field& entry, StringMap& map) {
  std::string_view key;
  std::string_view value;
  ForEachField(entry.Bytes(), [&](const Field& field) {
    if (field.number() == 1) key = field.Bytes();
    if (field.number() == 2) value = field.Bytes();
  });
  map[key] = value;
}

void AddOpset(const Field& entry, Opsets& opsets) {
  std::string_view domain;
  int64_t version = 0;
  ForEachField(entry.Bytes(), [&](const Field& field) {
    if (field.number() == 1) domain = CanonicalDomain(field.Bytes());
    if (field.number() == 2) version = field.Integer();
  });
  opsets[domain] = std::max(opsets[domain], version);  // ONNX binds to the highest.
}

void AppendFloats(const Field& field, std::vector<float>& values) {
  const std::string_view bytes = field.FixedBytes(sizeof(float));
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(float)) {
    std::memcpy(&values.emplace_back(), bytes.data() + offset, sizeof(float));
  }
}

// clang-format off
void ReadTensorField(const Field& field, TensorProto& tensor) {
  switch (field.number()) {
    case 1: field.AppendIntegers(tensor.dims); break;
    case 2: tensor.type = field.Integer(); break;
    case 4: tensor.bytes.push_back(field.FixedBytes(sizeof(float))); break;
    case 5: case 7: case 11: field.AppendIntegers(tensor.integers); break;
    case 8: tensor.name = field.Bytes(); break;
    case 9: tensor.bytes.push_back(field.Bytes()); break;
    case 10: tensor.bytes.push_back(field.FixedBytes(sizeof(double))); break;
    case 13: AddEntry(field, tensor.external_data); break;
    case 14: tensor.is_external = field.Integer() == 1; break;
    default: break;
  }
}

void ReadSparseTensorField(const Field& field, SparseTensorProto& tensor) {
  switch (field.number()) {
    case 1: tensor.values = ParseTensor(field.Bytes()); break;
    case 2: tensor.indices = ParseTensor(field.Bytes()); break;
    case 3: field.AppendIntegers(tensor.dims); break;
    default: break;
  }
}

void ReadAttributeField(const Field& field, AttributeProto& attribute) {
  switch (field.number()) {
    case 1: attribute.name = field.Bytes(); break;
    case 2: case 7: AppendFloats(field, attribute.floats); break;
    case 3: case 8: field.AppendIntegers(attribute.integers); break;
    case 4: case 9: attribute.strings.push_back(field.Bytes()); break;
    case 5: case 6: case 14: case 22: attribute.message = field.Bytes(); break;
    case 20: attribute.type = static_cast<AttributeProto::Type>(field.Integer()); break;
    case 21: attribute.reference = field.Bytes(); break;
    default: break;
  }
}

void ReadNodeField(const Field& field, NodeProto& node) {
  switch (field.number()) {
    case 1: node.inputs.push_back(field.Bytes()); break;
    case 2: node.outputs.push_back(field.Bytes()); break;
    case 3: node.name = field.Bytes(); break;
    case 4: node.op_type = field.Bytes(); break;
    case 5: node.attributes.push_back(Parse(field.Bytes(), ReadAttributeField)); break;
    case 7: node.domain = CanonicalDomain(field.Bytes()); break;
    case 8: node.overload = field.Bytes(); break;
    case 9: AddEntry(field, node.metadata); break;
    default: break;
  }
}
// clang-format on

DeclaredDim ParseDim(std::string_view message) {
  DeclaredDim dim = std::string();
  ForEachField(message, [&](const Field& field) {
    // Some exporters write -1 for a dynamic axis.
    if (field.number() == 1 && field.Integer() >= 0) dim = field.Integer();
    if (field.number() == 2) dim = std::string(field.Bytes());
  });
  return dim;
}

void ReadShapeField(const Field& field, std::vector<DeclaredDim>& shape) {
  if (field.number() == 1) shape.push_back(ParseDim(field.Bytes()));
}

void ReadTensorType(std::string_view message, ValueInfoProto& value) {
  ForEachField(message, [&](const Field& field) {
    if (field.number() == 1) value.element_type = field.Integer();
    if (field.number() == 2) value.shape = Parse(field.Bytes(), ReadShapeField);
  });
}

void ReadType(std::string_view message, ValueInfoProto& value);

// Only a sequence may lie in an optional, and nothing in a sequence, which bounds the recursion.
void ReadContainerType(std::string_view message, bool& is_container, ValueInfoProto& value) {
  if (is_container || value.is_sequence) {
    value.other_kind = "a nest of sequences or optionals";
    return;
  }
  is_container = true;
  ForEachField(message, [&](const Field& field) {
    if (field.number() == 1) ReadType(field.Bytes(), value);
  });
}

// clang-format off
void ReadTypeField(const Field& field, ValueInfoProto& value) {
  switch (field.number()) {
    case 1: ReadTensorType(field.Bytes(), value); break;
    case 4: ReadContainerType(field.Bytes(), value.is_sequence, value); break;
    case 5: value.other_kind = "a map"; break;
    case 7: value.other_kind = "an opaque value"; break;
    case 8: value.other_kind = "a sparse tensor"; break;
    case 9: ReadContainerType(field.Bytes(), value.is_optional, value); break;
    default: break;
  }
}
// clang-format on

void ReadType(std::string_view message, ValueInfoProto& value) {
  ForEachField(message, [&](const Field& field) { ReadTypeField(field, value); });
}

void ReadValueInfoField(const Field& field, ValueInfoProto& value) {
  if (field.number() == 1) value.name = field.Bytes();
  if (field.number() == 2) ReadType(field.Bytes(), value);
}

// clang-format off
void ReadGraphField(const Field& field, GraphProto& graph) {
  switch (field.number()) {
    case 1: graph.nodes.push_back(Parse(field.Bytes(), ReadNodeField)); break;
    case 2: graph.name = field.Bytes(); break;
    case 5: graph.initializers.push_back(ParseTensor(field.Bytes())); break;
    case 10: graph.doc_string = field.Bytes(); break;
    case 11: graph.inputs.push_back(Parse(field.Bytes(), ReadValueInfoField)); break;
    case 12: graph.outputs.push_back(Parse(field.Bytes(), ReadValueInfoField)); break;
    case 15: graph.sparse_initializers.push_back(ParseSparseTensor(field.Bytes())); break;
    default: break;
  }
}

void ReadFunctionField(const Field& field, FunctionProto& function) {
  switch (field.number()) {
    case 1: function.name = field.Bytes(); break;
    case 4: function.inputs.push_back(field.Bytes()); break;
    case 5: function.outputs.push_back(field.Bytes()); break;
    case 7: function.nodes.push_back(Parse(field.Bytes(), ReadNodeField)); break;
    case 9: AddOpset(field, function.opsets); break;
    case 10: function.domain = CanonicalDomain(field.Bytes()); break;
    case 11: function.defaults.push_back(Parse(field.Bytes(), ReadAttributeField)); break;
    case 13: function.overload = field.Bytes(); break;
    default: break;
  }
}

void AddFunction(const Field& entry, ModelProto& model) {
  FunctionProto function = Parse(entry.Bytes(), ReadFunctionField);
  FunctionProto& place = model.functions[{function.domain, function.name, function.overload}];
  place = std::move(function);
}

void ReadModelField(const Field& field, ModelProto& model) {
  switch (field.number()) {
    case 2: model.producer_name = field.Bytes(); break;
    case 3: model.producer_version = field.Bytes(); break;
    case 4: model.domain = field.Bytes(); break;
    case 5: model.model_version = field.Integer(); break;
    case 6: model.doc_string = field.Bytes(); break;
    case 7: model.graph = ParseGraph(field.Bytes()); break;
    case 8: AddOpset(field, model.opsets); break;
    case 14: AddEntry(field, model.metadata); break;
    case 25: AddFunction(field, model); break;
    default: break;
  }
}
// clang-format on

}  // namespace

DataType ValueInfoProto::InContainers(DataType element) const {
  const DataType type = is_sequence ? SequenceOf(element) : element;
  return is_optional ? OptionalOf(type) : type;
}

int64_t ModelProto::OpsetOf(std::string_view domain, const Opsets& local) const {
  if (local.contains(domain)) return local.at(domain);
  return opsets.contains(domain) ? opsets.at(domain) : 0;
}

const FunctionProto* ModelProto::FunctionFor(const NodeProto& node) const {
  const auto found = functions.find({node.domain, node.op_type, node.overload});
  return found != functions.end() ? &found->second : nullptr;
}

ModelProto ParseModel(std::string_view message) { return Parse(message, ReadModelField); }

GraphProto ParseGraph(std::string_view message) {
  GraphProto graph = Parse(message, ReadGraphField);
  std::unordered_set<std::string_view> stored;
  for (const TensorProto& tensor : graph.initializers) stored.insert(tensor.name);
  for (const SparseTensorProto& tensor : graph.sparse_initializers)
    stored.insert(tensor.values.name);
  std::erase_if(graph.inputs,
                [&](const ValueInfoProto& input) { return stored.contains(input.name); });
  return graph;
}

NodeProto ParseNode(std::string_view message) { return Parse(message, ReadNodeField); }

ValueInfoProto ParseValueInfo(std::string_view message) {
  return Parse(message, ReadValueInfoField);
}

ValueInfoProto ParseType(std::string_view message) { return Parse(message, ReadTypeField); }

TensorProto ParseTensor(std::string_view message) { return Parse(message, ReadTensorField); }

SparseTensorProto ParseSparseTensor(std::string_view message) {
  return Parse(message, ReadSparseTensorField);
}

}  // namespace ridgeline::onnx
