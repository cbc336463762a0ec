#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "runtime/binding.h"
#include "runtime/stages.h"

namespace ridgeline::runtime {

// Runs a plan's stages on its behalf, in order to learn about them.
class Observer {
 public:
  virtual ~Observer() = default;

  // Does what binding->Run(bases) does. The binding was made from the other arguments.
  virtual void RunStage(const Stage& stage, std::span<const Tensor* const> inputs,
                        const std::shared_ptr<const Binding>& binding,
                        std::span<std::byte* const> bases) = 0;

  // Returns run(), which evaluates the instruction on `inputs`.
  virtual std::vector<Tensor> RunDynamic(const Instruction& instruction,
                                         std::span<const Tensor> inputs,
                                         FunctionRef<std::vector<Tensor>()> run) = 0;

  // Returns tensor.To(memory, host), which is a copy between two memories.
  virtual Tensor Transfer(const Tensor& tensor, DeviceMemory* memory, Allocator& host) {
    return tensor.To(memory, host);
  }
};

}  // namespace ridgeline::runtime
