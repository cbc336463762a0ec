#include "serve/wire_types.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace ridgeline::serve {
namespace {

using Json = nlohmann::ordered_json;

std::string Dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json Describe(const std::vector<TensorInfo>& tensors) {
  Json list = Json::array();
  for (const TensorInfo& tensor : tensors) {
    std::vector<int64_t> shape;
    for (const DeclaredDim& dim : tensor.shape.value_or(std::vector<DeclaredDim>{""}))
      shape.push_back(std::holds_alternative<int64_t>(dim) ? std::get<int64_t>(dim) : -1);
    list.push_back({{"name", tensor.name}, {"datatype", WireName(tensor.type)}, {"shape", shape}});
  }
  return list;
}

}  // namespace

std::string_view WireName(DataType type) {
  constexpr std::string_view kNames[] = {"",       "FP32",   "UINT8", "INT8", "UINT16", "INT16",
                                         "INT32",  "INT64",  "",      "BOOL", "FP16",   "FP64",
                                         "UINT32", "UINT64", "",      "",     "BF16"};
  return kNames[static_cast<size_t>(type)];
}

std::string Quoted(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return c >= ' ' && c < 127 && c != '"' && c != '\\';
  };
  if (!std::ranges::all_of(text, is_plain)) return Dump(text);
  return std::string(1, '"').append(text).append(1, '"');
}

std::string ErrorJson(std::string_view message) { return Dump({{"error", message}}); }

std::string MetadataJson(const std::string& name, const ModelInfo& info) {
  return Dump({{"name", name},
               {"versions", Json::array({"1"})},
               {"platform", "onnx_onnxv1"},
               {"inputs", Describe(info.inputs)},
               {"outputs", Describe(info.outputs)}});
}

}  // namespace ridgeline::serve
