// As much of an ONNX model as the toy device needs. The numbers are those of onnx.proto.
#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <vector>

namespace toy {

// The bytes of each `number` field in a message.
inline std::vector<std::string> Fields(const std::string& message, uint32_t number) {
  std::vector<std::string> found;
  for (protozero::pbf_reader reader(message); reader.next(number);)
    found.push_back(reader.get_string());
  return found;
}

inline std::string Field(const std::string& message, uint32_t number) {
  const std::vector<std::string> found = Fields(message, number);
  return found.empty() ? "" : found.back();
}

inline std::vector<int64_t> Integers(const std::string& message, uint32_t number) {
  std::vector<int64_t> found;
  for (protozero::pbf_reader reader(message); reader.next(number);)
    found.push_back(reader.get_int64());
  return found;
}

struct Graph {
  struct Node {
    std::string domain, op;
    std::vector<std::string> inputs, outputs;
  };
  struct Input {
    std::string name;
    bool is_float;
    size_t rank;
  };
  struct Weight {
    std::string name;
    std::vector<int64_t> shape;
    std::string bytes;
  };

  explicit Graph(const std::string& model) {
    const std::string graph = Field(model, 7);
    for (const std::string& node : Fields(graph, 1))
      nodes.push_back({Field(node, 7), Field(node, 4), Fields(node, 1), Fields(node, 2)});
    for (const std::string& tensor : Fields(graph, 5))
      weights.push_back({Field(tensor, 8), Integers(tensor, 1), Field(tensor, 9)});
    for (const std::string& input : Fields(graph, 11)) {
      const std::string type = Field(Field(input, 2), 1);
      inputs.push_back({Field(input, 1), Integers(type, 1) == std::vector<int64_t>{1},
                        Fields(Field(type, 2), 1).size()});
    }
    for (const std::string& output : Fields(graph, 12)) outputs.push_back(Field(output, 1));
  }

  std::vector<Node> nodes;
  std::vector<Weight> weights;
  std::vector<Input> inputs;
  std::vector<std::string> outputs;
};

}  // namespace toy
