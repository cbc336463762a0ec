// What a request is warned about.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "ridgeline/model_info.h"

namespace ridgeline::queue {

class ValueCheck {
 public:
  // For an input, whether a quantised model clips it. For an output, whether it is not finite, or
  // stands at the end of its integers' range.
  ValueCheck(const ModelInfo& model, const TensorInfo& tensor, bool is_output);

  // What is wrong, if anything. The values are aligned.
  const std::string* Problem(std::span<const std::byte> values) const;

 private:
  DataType type_;
  bool is_output_;
  std::optional<std::pair<float, float>> range_;
  std::string not_finite_;
  std::string saturated_;
};

}  // namespace ridgeline::queue
