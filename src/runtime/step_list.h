#pragma once

#include <cstddef>
#include <memory_resource>
#include <span>
#include <vector>

#include "runtime/binding.h"
#include "runtime/memory_plan.h"
#include "runtime/stages.h"

namespace ridgeline::runtime {

// Collects the steps of a binding and the buffers that they use, and then gives each buffer its
// place. Until then, an operand whose base is past the stage's inputs names a buffer.
class StepList {
 public:
  StepList(const Stage& stage, std::pmr::memory_resource* arena);

  // A buffer that the next step to be added writes.
  Operand NewBuffer(size_t bytes);

  // See BindContext. It lasts until the next step with an instruction has been added.
  size_t ReserveThreadScratch(size_t bytes, int threads);

  // Returns its number, which any steps may use.
  uint32_t AddKernel(BoundKernel kernel, const BandOffer& offer = {});

  void Add(uint32_t kernel, const Instruction* instruction, std::span<const Operand> inputs,
           std::span<const Operand> outputs, size_t scratch_bytes);

  // Whether the tensor is the whole of a buffer, row-major, that is not yet an output.
  bool CanBecomeOutput(const Operand& operand, const Layout& layout) const;

  // Makes the buffer the stage's next output, so that it is written in place.
  void MakeOutput(const Operand& operand, const Layout& layout);

  Binding Finish() &&;

 private:
  static constexpr uint32_t kInWorkspace = UINT32_MAX;

  bool IsBuffer(const Operand& operand) const {
    return operand.base < Operand::kPrivate && operand.base >= input_count_;
  }
  size_t BufferOf(const Operand& operand) const { return operand.base - input_count_; }

  void FormChains();
  void AddChain(Chain chain);

  size_t input_count_;
  Binding binding_;
  std::pmr::vector<BandOffer> offers_;  // For each kernel.
  std::pmr::vector<Lifetime> buffers_;
  std::pmr::vector<uint32_t> output_of_;  // For each buffer: a stage output, or kInWorkspace.
  size_t most_operands_ = 1;
  size_t thread_scratch_bytes_ = 0;  // Of the next step.
  size_t scratch_threads_ = 0;
};

}  // namespace ridgeline::runtime
