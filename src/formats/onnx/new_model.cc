#include "formats/onnx/new_model.h"

#include <unordered_set>

#include "formats/onnx/encode.h"
#include "ops/parameters.h"

namespace ridgeline::onnx {

std::string WriteNewModel(const std::vector<NewTensor>& inputs,
                          const std::vector<NewTensor>& weights, const std::vector<NewNode>& nodes,
                          bool open_sizes) {
  std::string graph;
  std::unordered_set<std::string_view> read;
  for (const NewNode& node : nodes) {
    AddBytes(graph, 1, Encode(node));
    read.insert(node.inputs.begin(), node.inputs.end());
  }
  for (const NewTensor& weight : weights) {
    std::string tensor = Heading(weight);
    AddBytes(tensor, 9, BytesOf(weight.values));
    AddBytes(graph, 5, tensor);
  }
  for (const NewTensor& input : inputs) {
    Fact fact = Fact::Of(input.values.layout());
    if (open_sizes) fact.shape = UnknownDims(input.values.rank());
    AddBytes(graph, 11, Declaration(input.name, fact));
  }
  for (const NewNode& node : nodes) {
    if (!read.contains(node.output)) AddBytes(graph, 12, Declaration(node.output, {}));
  }
  std::string model;
  AddInteger(model, 1, 11);
  AddBytes(model, 7, graph);
  AddBytes(model, 8, Opset("", 23));
  AddBytes(model, 8, Opset("ridgeline", 1));
  return model;
}

}  // namespace ridgeline::onnx
