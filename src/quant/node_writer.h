// What both forms of a quantised file write alike.
#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "ops/window.h"
#include "quant/emit.h"

namespace ridgeline::quant {

using Attributes = std::vector<std::pair<std::string, onnx::NewNode::Attribute>>;

Attributes AttributesOf(const Window& window);

// A list of float32, or a scalar if it is uniform.
Tensor ToFloats(const Channelwise& numbers);

class NodeWriter {
 public:
  // These return the name of what they add.
  std::string Add(onnx::NewNode node);
  std::string AddTensor(std::string name, Tensor values, bool nibbles = false);
  // Of a tensor of the model. A constant is added.
  std::string NameOf(const Value* value);

  // The first time that a name is given.
  bool IsNew(const std::string& name) { return names_.insert(name).second; }

  // A node of `op_type` that quantises or dequantises `input`. `as_unsigned` stores int8 as uint8,
  // with a zero point of 128.
  std::string AddConversion(std::string domain, std::string op_type, const std::string& input,
                            const Format& format, const std::string& output,
                            bool as_unsigned = false);

  // Keeps the layer's result, and lets the float tensors inside it go.
  void Conclude(const Layer& layer, const std::string& result);

  Emitted emitted;

 private:
  std::set<std::string> names_;
  std::unordered_map<const Value*, std::string> constants_;
};

}  // namespace ridgeline::quant
