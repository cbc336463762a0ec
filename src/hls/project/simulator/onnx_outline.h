// What the plug-in needs to know of an ONNX model to tell whether it is the design's.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace simulator {

// One field of a protobuf message.
struct Field {
  uint64_t number;
  uint64_t value;          // Of an integer.
  std::string_view bytes;  // Of anything else.
};

inline std::vector<Field> FieldsOf(std::string_view message, uint64_t number) {
  const auto take = [&](uint64_t count) {
    if (count > message.size()) throw std::runtime_error("the model is damaged");
    const std::string_view bytes = message.substr(0, count);
    message.remove_prefix(count);
    return bytes;
  };
  const auto varint = [&] {
    uint64_t value = 0;
    for (int shift = 0, byte = 128; byte >= 128; shift += 7) {
      byte = static_cast<uint8_t>(take(1)[0]);
      value |= static_cast<uint64_t>(byte & 127) << (shift & 63);
    }
    return value;
  };
  std::vector<Field> fields;
  while (!message.empty()) {
    const uint64_t key = varint();
    Field field = {key >> 3, key % 8 == 0 ? varint() : 0, {}};
    if (key % 8 != 0) field.bytes = take(key % 8 == 2 ? varint() : key % 8 == 1 ? 8 : 4);
    if (field.number == number) fields.push_back(field);
  }
  return fields;
}

// The numbers are those of onnx.proto.
struct OnnxOutline {
  struct Weight {
    uint64_t type;
    std::string_view bytes;
  };

  explicit OnnxOutline(std::string_view model) {
    for (const Field& name : FieldsOf(model, 2)) producer = name.bytes;
    const std::string_view graph = FieldsOf(model, 7).at(0).bytes;
    for (const Field& node : FieldsOf(graph, 1)) {
      for (const int part : {1, 2, 4, 5}) {  // Inputs, outputs, operator and attributes.
        for (const Field& field : FieldsOf(node.bytes, part)) digest = Digest(field.bytes, digest);
      }
    }
    for (const Field& tensor : FieldsOf(graph, 5)) {
      for (const Field& raw : FieldsOf(tensor.bytes, 9)) {
        weights.push_back({FieldsOf(tensor.bytes, 2).at(0).value, raw.bytes});
        digest = Digest(raw.bytes, digest);
      }
    }
    input_count = FieldsOf(graph, 11).size();
    output_count = FieldsOf(graph, 12).size();
  }

  // FNV-1a.
  static uint64_t Digest(std::string_view bytes, uint64_t state = 0xcbf29ce484222325) {
    for (const char byte : bytes) state = (state ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
    return state;
  }

  std::string_view producer;
  uint64_t digest = Digest("");  // Of the nodes and the weights, whatever the sizes.
  std::vector<Weight> weights;
  size_t input_count = 0;
  size_t output_count = 0;
};

}  // namespace simulator
