#pragma once

#include "base/check.h"
#include "device/device.h"

namespace ridgeline {

// A device that declines every core op, such as one that takes ONNX nodes instead.
class DeviceWithoutKernels : public Device {
 public:
  std::optional<std::string> Decline(const Node& /*node*/) const override {
    return "it takes only the nodes of the model's file";
  }

  std::unique_ptr<Kernel> Compile(const Node& /*node*/, Precision /*precision*/) const final {
    ThrowUnsupported("device '{}' has no kernels", Describe().name);
  }
};

}  // namespace ridgeline
