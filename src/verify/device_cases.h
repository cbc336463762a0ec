// The one table of small models that every device must get right.
#pragma once

#include <string>
#include <vector>

#include "formats/onnx/new_model.h"

namespace ridgeline {

// Its results are the tensors that no node reads.
struct DeviceCase {
  std::string name;
  std::vector<onnx::NewTensor> inputs;
  std::vector<onnx::NewTensor> weights;
  std::vector<onnx::NewNode> nodes;
};

std::vector<DeviceCase> DeviceCases();

}  // namespace ridgeline
