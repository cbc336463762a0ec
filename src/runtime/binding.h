#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/check.h"
#include "base/function_ref.h"
#include "device/device.h"
#include "runtime/chain.h"
#include "runtime/program.h"

namespace ridgeline::runtime {

// Where a step finds a tensor: `offset` bytes from one of the run's base addresses, or else from
// an address that is the same in every run.
struct Operand {
  static constexpr uint32_t kFixed = UINT32_MAX;
  // The private output of the member of the step's chain whose number is `offset`.
  static constexpr uint32_t kPrivate = UINT32_MAX - 1;

  std::byte* In(std::span<std::byte* const> bases) const {
    return (base == kFixed ? fixed : bases[base]) + offset;
  }

  uint32_t base = kFixed;
  bool is_part = false;  // Whether the tensor is a view of only some of its buffer.
  int64_t offset = 0;
  std::byte* fixed = nullptr;
};

// One kernel call. Its operands are its inputs, then its outputs, then its scratch.
struct Step {
  const Instruction* instruction;  // Null for a copy that the binder inserted.
  const void* packed;
  uint32_t kernel;  // In Binding::kernels.
  uint32_t first_operand;
  uint32_t input_count;
  uint32_t output_count;

  size_t operand_count() const { return size_t{input_count} + output_count + 1; }
};

// A stage for given input shapes and strides: a flat list of kernel calls.
struct Binding {
  // `bases` are the addresses of the stage's inputs, then of its outputs, and last of a workspace
  // of `workspace_bytes`. Neither allocates nor locks, and many threads may call it at once. For a
  // device's memory, `address_bytes` of the host's come after those.
  void Run(std::span<std::byte* const> bases) const;
  // The same, with a call of after(index, invocation) after each step that is in no chain.
  template <class After>
  void Run(std::span<std::byte* const> bases, const After& after) const {
    Run(bases, after, [&](const Chain& chain) { RunChain(chain, bases); });
  }
  // The same, with run_chain(chain) in place of each chain.
  template <class After, class ChainRunner>
  void Run(std::span<std::byte* const> bases, const After& after,
           const ChainRunner& run_chain) const;

  void RunChain(const Chain& chain, std::span<std::byte* const> bases) const;
  // The same, leaving it to the caller to call each step's kernel.
  void RunChain(const Chain& chain, std::span<std::byte* const> bases,
                FunctionRef<void(size_t step, const Invocation&, int thread)> call_kernel) const;

  std::vector<BoundKernel> kernels;  // Repeated layers share theirs.
  std::vector<Step> steps;
  std::vector<Operand> operands;  // Those of each step in turn.
  std::vector<Chain> chains;
  std::vector<Layout> outputs;  // Row-major.
  // The workspace starts with room for the addresses of one step's operands, and ends with the
  // threads' scratch.
  size_t workspace_bytes = 0;
  size_t address_bytes = 0;
  size_t thread_scratch_offset = 0;
  size_t thread_scratch_stride = 0;
  size_t chain_offset = 0;  // Where a chain's memory starts in a thread's scratch.
  std::vector<std::shared_ptr<const void>> evaluated;  // The results of shape arithmetic.
  std::vector<std::string> faults;                     // See BindContext::AddFault.
  mutable std::shared_ptr<void> recording;             // See DeviceQueue::Replay.
};

template <class After, class ChainRunner>
void Binding::Run(std::span<std::byte* const> bases, const After& after,
                  const ChainRunner& run_chain) const {
  auto** addresses = reinterpret_cast<std::byte**>(bases.back());
  auto chain = chains.begin();
  for (size_t index = 0; index < steps.size(); ++index) {
    if (chain != chains.end() && chain->first_step == index) {
      run_chain(*chain);
      index += chain++->members.size() - 1;
      continue;
    }
    const Step& step = steps[index];
    const size_t count = step.operand_count();
    for (size_t i = 0; i < count; ++i) addresses[i] = operands[step.first_operand + i].In(bases);
    const Invocation invocation{addresses,
                                addresses + step.input_count,
                                addresses[count - 1],
                                bases.back() + thread_scratch_offset,
                                thread_scratch_stride,
                                step.packed,
                                nullptr,
                                faults.empty() ? nullptr : bases.end()[-2]};
    try {
      kernels[step.kernel](invocation);
    } catch (const Error&) {
      if (step.instruction == nullptr) throw;
      RethrowWithContext(step.instruction->description);
    }
    after(index, invocation);
  }
}

}  // namespace ridgeline::runtime
