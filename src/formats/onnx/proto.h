// The parts of onnx.proto that Ridgeline reads, as views of the file's bytes. A tensor or graph in
// an attribute stays unparsed until an importer asks for it, so parsing never recurses.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "ridgeline/model_info.h"

namespace ridgeline::onnx {

using StringMap = std::map<std::string_view, std::string_view>;

struct TensorProto {
  std::string_view name;
  int64_t type = 0;
  std::vector<int64_t> dims;
  // Little-endian elements: raw_data, or the runs of float_data or double_data.
  std::vector<std::string_view> bytes;
  // int32_data, int64_data or uint64_data.
  std::vector<int64_t> integers;
  bool is_external = false;
  StringMap external_data;
};

struct SparseTensorProto {
  TensorProto values;  // Its name is the sparse tensor's.
  TensorProto indices;
  std::vector<int64_t> dims;
};

struct AttributeProto {
  enum class Type : int64_t {
    kUndefined = 0,
    kFloat = 1,
    kInteger = 2,
    kString = 3,
    kTensor = 4,
    kGraph = 5,
    kFloats = 6,
    kIntegers = 7,
    kStrings = 8,
    kSparseTensor = 11,
    kType = 13,
  };

  std::string_view name;
  Type type = Type::kUndefined;
  // A single value is the last of its list, or zero if the list is empty.
  std::vector<float> floats;
  std::vector<int64_t> integers;
  std::vector<std::string_view> strings;
  std::string_view message;    // A tensor, sparse tensor, graph or type.
  std::string_view reference;  // In a function, the caller's attribute that this stands for.
};

struct NodeProto {
  std::string_view name;
  std::string_view op_type;
  std::string_view domain;  // Empty for the default domain, however the file writes it.
  std::string_view overload;
  std::vector<std::string_view> inputs;  // An empty name stands for an omitted input or output.
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;
  StringMap metadata;
};

struct ValueInfoProto {
  // The whole type, given that of the elements.
  DataType InContainers(DataType element) const;

  std::string_view name;
  std::string_view other_kind;  // Such as "a map", if it is a kind that Ridgeline lacks.
  bool is_optional = false;
  bool is_sequence = false;
  int64_t element_type = 0;
  std::optional<std::vector<DeclaredDim>> shape;
};

struct GraphProto {
  std::string_view name;
  std::string_view doc_string;
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<SparseTensorProto> sparse_initializers;
  std::vector<ValueInfoProto> inputs;  // Without those that have an initializer.
  std::vector<ValueInfoProto> outputs;
};

// Versions by domain.
using Opsets = std::map<std::string_view, int64_t>;

struct FunctionProto {
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> defaults;
  std::vector<NodeProto> nodes;
  Opsets opsets;
};

struct ModelProto {
  // The version of `domain` in `local`, or else in the model; 0 if neither imports it.
  int64_t OpsetOf(std::string_view domain, const Opsets& local) const;
  // Null unless the model defines a function that `node` calls.
  const FunctionProto* FunctionFor(const NodeProto& node) const;

  std::string_view producer_name;
  std::string_view producer_version;
  std::string_view domain;
  int64_t model_version = 0;
  std::string_view doc_string;
  Opsets opsets;
  StringMap metadata;
  std::optional<GraphProto> graph;
  // By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, FunctionProto>
      functions;
};

// These throw an InvalidError if the bytes are truncated or damaged.
ModelProto ParseModel(std::string_view message);
GraphProto ParseGraph(std::string_view message);
NodeProto ParseNode(std::string_view message);
ValueInfoProto ParseValueInfo(std::string_view message);
ValueInfoProto ParseType(std::string_view message);
TensorProto ParseTensor(std::string_view message);
SparseTensorProto ParseSparseTensor(std::string_view message);

}  // namespace ridgeline::onnx
