/// @file
/// What a model file says about itself.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ridgeline/bundle.h"
#include "ridgeline/data_type.h"

namespace ridgeline {

/// A declared axis: a fixed size, or the name of a dynamic one (empty if it has none).
using DeclaredDim = std::variant<int64_t, std::string>;

/// An input or output as the model declares it.
struct TensorInfo {
  std::string name;
  DataType type = DataType::kUndefined;
  std::optional<std::vector<DeclaredDim>> shape;  ///< Absent if even the rank is open.
};

/// Where the one of that name is.
/// @param side "input" or "output", for the message.
/// @throws InvalidError, which lists them, if there is none.
size_t IndexOf(const std::vector<TensorInfo>& tensors, std::string_view name,
               std::string_view side = "input");

/// One kind of operator in the model.
struct OperatorInfo {
  std::string domain;  ///< Empty for ONNX's default domain.
  std::string type;
  int64_t opset = 0;
  int64_t count = 0;
  bool supported = false;
};

/// The file's descriptive fields, which have no bearing on a run.
struct ModelHeader {
  std::string producer_name;
  std::string graph_name;
  std::string graph_description;
  std::string domain;
  std::string description;
  int64_t version = 0;
};

/// How integers stand for a tensor: real = integer / (scale * 2^radix).
struct FixedPointFormat {
  std::string integers;  ///< The name of the tensor that holds them.
  int bits = 0;
  bool is_signed = true;
  /// Counted from the end. Each of its indices has a radix and a scale; without it, there is one.
  std::optional<int64_t> axis;
  std::vector<int> radix;
  std::vector<double> scale;  ///< From 1 up to 2.
};

/// By the names of the tensors.
using FixedPointTable = std::map<std::string, FixedPointFormat>;

/// As a bundle stores it.
std::string ToJson(const FixedPointTable& table);

/// A model's description.
struct ModelInfo {
  std::vector<TensorInfo> inputs;  ///< Without those that have a stored value.
  std::vector<TensorInfo> outputs;
  std::map<std::string, std::string> metadata;  ///< The file's `metadata_props`.
  std::string producer;                         ///< Its name and version.
  ModelHeader header;
  std::map<std::string, int64_t> opsets;  ///< By domain.
  std::vector<OperatorInfo> operators;
  std::vector<std::string> tensor_names;  ///< Every node's outputs, in graph order.
  std::optional<BundleInfo> bundle;       ///< Absent for an ONNX file.
  FixedPointTable fixed_point;            ///< Empty unless Ridgeline quantised the model.
};

/// Describes a model without compiling it, so also one with unsupported operators.
/// @throws Error if the file cannot be read.
ModelInfo InspectModel(const ModelSource& source);
inline ModelInfo InspectModel(const std::filesystem::path& path) {
  return InspectModel(ModelSource{path});
}

}  // namespace ridgeline
