#include "runtime/binding.h"

#include <cstring>

namespace ridgeline::runtime {

void Binding::Run(std::span<std::byte* const> bases) const {
  Run(bases, [](size_t /*step*/, const Invocation& /*invocation*/) {});
}

void Binding::RunChain(const Chain& chain, std::span<std::byte* const> bases) const {
  RunChain(chain, bases, [&](size_t step, const Invocation& invocation, int /*thread*/) {
    kernels[steps[step].kernel](invocation);
  });
}

void Binding::RunChain(const Chain& chain, std::span<std::byte* const> bases,
                       FunctionRef<void(size_t, const Invocation&, int)> call_kernel) const {
  chain.pool->ParallelFor(std::ssize(chain.part_starts) - 1, [&](int64_t part, int thread) {
    std::byte* scratch = bases.back() + thread_scratch_offset + thread * thread_scratch_stride;
    std::byte* memory = scratch + chain_offset;
    std::byte* origins[kMaxChainSteps] = {};  // Where row 0 of each private output would be.
    for (size_t index = chain.part_starts[part]; index < chain.part_starts[part + 1]; ++index) {
      const Chain::Call& call = chain.calls[index];
      const Chain::Member& member = chain.members[call.member];
      if (member.is_private) {
        std::byte* buffer = memory + member.buffer_offset;
        const int64_t held = call.first_held * member.row_bytes;
        if (call.begin > call.first_held) {
          std::memmove(buffer, origins[call.member] + held, call.begin * member.row_bytes - held);
        }
        origins[call.member] = buffer - held;
      }
      const Step& step = steps[chain.first_step + call.member];
      std::byte* addresses[kMaxChainInputs + 1];
      for (size_t i = 0; i <= step.input_count; ++i) {
        const Operand& operand = operands[step.first_operand + i];
        addresses[i] =
            operand.base == Operand::kPrivate ? origins[operand.offset] : operand.In(bases);
      }
      Band::Upcoming upcoming[Chain::kMaxFetches];
      for (size_t i = 0; i < call.fetch_count; ++i) {
        const auto [reader, input, begin, end] = chain.fetches[call.first_fetch + i];
        const std::byte* tensor =
            operands[steps[chain.first_step + reader].first_operand + input].In(bases);
        upcoming[i] = {tensor + begin, tensor + end};
      }
      const Band band{call.begin, call.end, member.cold_output, {upcoming, call.fetch_count}};
      call_kernel(chain.first_step + call.member,
                  {addresses, addresses + step.input_count, memory, scratch, 0, step.packed, &band},
                  thread);
    }
  });
}

}  // namespace ridgeline::runtime
