#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "graph/op.h"
#include "ridgeline/device_memory.h"

namespace ridgeline {

// Nodes of the model's file that a device has compiled as a whole. Unlike other ops', its tensors
// lie in `memory`, if that is set. Inputs are row-major.
class Delegated final : public DynamicOp {
 public:
  std::string_view Name() const override { return "subgraph"; }
  std::string Attributes() const override { return device + " " + first_output; }
  std::vector<Fact> Infer(Facts /*inputs*/) const override { return outputs; }
  // Throws if a result contradicts `outputs`, which later nodes were planned on.
  std::vector<Tensor> Run(std::span<const Tensor> inputs) const override;

  std::string device;
  std::string first_output;
  DeviceMemory* memory = nullptr;
  std::vector<Fact> outputs;
  std::function<std::vector<Tensor>(std::span<const Tensor>)> run;
};

}  // namespace ridgeline
