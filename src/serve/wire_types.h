// The Open Inference Protocol's names for types, and text in JSON.
#pragma once

#include <string>
#include <string_view>

#include "ridgeline/model_info.h"

namespace ridgeline::serve {

std::string_view WireName(DataType type);

// With its quotes. Bytes that are not UTF-8 are replaced.
std::string Quoted(std::string_view text);

std::string ErrorJson(std::string_view message);
std::string MetadataJson(const std::string& name, const ModelInfo& info);

}  // namespace ridgeline::serve
