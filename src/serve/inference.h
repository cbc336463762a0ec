// The body of an inference request, and of its response.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ridgeline/model_info.h"
#include "ridgeline/request.h"
#include "ridgeline/tensor.h"

namespace ridgeline::serve {

struct Inference {
  struct Input {
    Shape shape;
    std::span<const char> bytes;  // In the body, or in `parsed`.
    std::vector<char> parsed;
    bool is_given = false;
  };
  struct Output {
    size_t index;
    bool is_binary;
  };

  std::optional<std::string> id;
  std::vector<Input> inputs;  // In the model's order.
  std::vector<Output> outputs;
  uint64_t timeout_microseconds = 0;
};

// The body is `json_bytes` of JSON, and then binary tensors. Throws an InvalidError.
Inference ParseInference(const ModelInfo& model, std::string_view body, size_t json_bytes);

// Sets `body` in the same form, and returns the length of its JSON.
size_t WriteResponse(const std::string& name, const ModelInfo& model, const Inference& inference,
                     const RidgelineRequest& finished, std::string& body);

}  // namespace ridgeline::serve
