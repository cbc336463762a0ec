// Making a model from nothing.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ridgeline/tensor.h"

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

// Of opset 23, with inputs like these; with `open_sizes`, like them in type and rank alone. Its
// outputs are the tensors that no node reads.
std::string WriteNewModel(const std::vector<NewTensor>& inputs,
                          const std::vector<NewTensor>& weights, const std::vector<NewNode>& nodes,
                          bool open_sizes = false);

}  // namespace ridgeline::onnx
