// ONNX's messages, as bytes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/onnx/new_model.h"
#include "graph/fact.h"

namespace ridgeline::onnx {

// Each appends the field of that number. Throws an UnsupportedError beyond 2 GB.
void AddBytes(std::string& message, uint32_t number, std::string_view bytes);
void AddInteger(std::string& message, uint32_t number, int64_t value);

std::string Entry(std::string_view key, std::string_view value);
std::string Encode(const NewNode& node);
std::string Opset(std::string_view domain, int64_t version);
// A TensorProto without its data.
std::string Heading(const NewTensor& tensor);
std::string_view BytesOf(const Tensor& dense);
// A ValueInfoProto.
std::string Declaration(std::string_view name, const Fact& fact);

}  // namespace ridgeline::onnx
