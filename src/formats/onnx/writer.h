// Writing a model again, with changes. What is not changed is copied field by field.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "formats/model_file.h"

namespace ridgeline::onnx {

struct NewNode {
  using Attribute = std::variant<int64_t, std::string, std::vector<int64_t>>;

  std::string domain;
  std::string op_type;
  std::vector<std::string> inputs;
  std::string output;
  std::vector<std::pair<std::string, Attribute>> attributes;
  std::string name;
};

struct NewTensor {
  std::string name;
  Tensor values;
  bool nibbles = false;  // Whether its int8 values are stored as int4.
};

// If there are new nodes, then whatever no result needs any more is left out.
struct Changes {
  // One that has the output of an old node takes its place for that tensor.
  std::vector<NewNode> nodes;
  std::vector<NewTensor> tensors;
  std::vector<std::string> results;  // Besides the model's outputs.
  // For tensors that may go: another of the same shape, which Shape nodes then read instead.
  std::map<std::string, std::string, std::less<>> stand_ins;
};

// The tensors that Shape nodes read. A stand-in for one must not depend on those nodes.
std::set<std::string> MeasuredTensors(const ModelFile& model);

// With all the weights inside it. Throws an UnsupportedError if that would take over 2 GB.
std::string WriteOnnx(const ModelFile& model, const Changes& changes);

std::vector<std::byte> WriteBundle(const ModelFile& model, const Changes& changes,
                                   std::string_view table, const std::optional<Key>& key);

}  // namespace ridgeline::onnx
