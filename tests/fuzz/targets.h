// What the fuzzer feeds, one function for each parser.
#pragma once

#include <string_view>

namespace ridgeline::fuzz {

// The targets are onnx, bundle, tensor_file, run_config, options and http. A ridgeline::Error, or
// running out of memory, is a good answer; any other exception is left to the caller.
void Feed(std::string_view target, std::string_view data);

}  // namespace ridgeline::fuzz
