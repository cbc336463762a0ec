#include "runtime/step_list.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/build_parts.h"

namespace ridgeline::runtime {

StepList::StepList(const Stage& stage, std::pmr::memory_resource* arena)
    : input_count_(stage.inputs.size()), offers_(arena), buffers_(arena), output_of_(arena) {
  // About what most stages need.
  const size_t steps = stage.instructions.size();
  binding_.kernels.reserve(std::min<size_t>(steps, 24));
  offers_.reserve(binding_.kernels.capacity());
  binding_.steps.reserve(steps);
  binding_.operands.reserve(stage.value_count + 2 * steps);
  buffers_.reserve(2 * steps);
  output_of_.reserve(2 * steps);
}

Operand StepList::NewBuffer(size_t bytes) {
  const size_t step = binding_.steps.size();
  buffers_.push_back({bytes, step, step});
  output_of_.push_back(kInWorkspace);
  return {.base = static_cast<uint32_t>(input_count_ + buffers_.size() - 1)};
}

size_t StepList::ReserveThreadScratch(size_t bytes, int threads) {
  const size_t offset = thread_scratch_bytes_;
  thread_scratch_bytes_ += RoundUp(static_cast<int64_t>(bytes), Allocator::kAlignment);
  binding_.thread_scratch_stride = std::max(binding_.thread_scratch_stride, thread_scratch_bytes_);
  scratch_threads_ = std::max<size_t>(scratch_threads_, threads);
  return offset;
}

uint32_t StepList::AddKernel(BoundKernel kernel, const BandOffer& offer) {
  offers_.push_back(offer);
  binding_.kernels.push_back(std::move(kernel));
  return static_cast<uint32_t>(binding_.kernels.size() - 1);
}

void StepList::Add(uint32_t kernel, const Instruction* instruction, std::span<const Operand> inputs,
                   std::span<const Operand> outputs, size_t scratch_bytes) {
  for (const Operand& input : inputs) {
    if (IsBuffer(input)) buffers_[BufferOf(input)].last = binding_.steps.size();
  }
  if (instruction != nullptr) thread_scratch_bytes_ = 0;
  std::vector<Operand>& operands = binding_.operands;
  const auto first_operand = static_cast<uint32_t>(operands.size());
  operands.insert(operands.end(), inputs.begin(), inputs.end());
  operands.insert(operands.end(), outputs.begin(), outputs.end());
  operands.push_back(NewBuffer(scratch_bytes));
  binding_.steps.push_back({instruction, instruction != nullptr ? instruction->packed : nullptr,
                            kernel, first_operand, static_cast<uint32_t>(inputs.size()),
                            static_cast<uint32_t>(outputs.size())});
  most_operands_ = std::max(most_operands_, binding_.steps.back().operand_count());
}

bool StepList::CanBecomeOutput(const Operand& operand, const Layout& layout) const {
  return IsBuffer(operand) && output_of_[BufferOf(operand)] == kInWorkspace &&
         operand.offset == 0 && layout.IsRowMajor() &&
         buffers_[BufferOf(operand)].bytes == layout.bytes();
}

void StepList::MakeOutput(const Operand& operand, const Layout& layout) {
  output_of_[BufferOf(operand)] = static_cast<uint32_t>(binding_.outputs.size());
  binding_.outputs.push_back(Layout::RowMajor(layout.type, layout.shape));
}

void StepList::FormChains() {
  const auto might_gain = [](const BandOffer& offer) { return offer.rows > 0; };
  if (std::ranges::none_of(offers_, might_gain)) return;
  std::pmr::vector<StepFlow> flows(binding_.steps.size(), offers_.get_allocator());
  std::pmr::vector<StepFlow::Source> sources(binding_.operands.size(), offers_.get_allocator());
  for (size_t index = 0; index < flows.size(); ++index) {
    const Step& step = binding_.steps[index];
    const BandOffer& offer = offers_[step.kernel];
    if (offer.rows == 0 || step.input_count > kMaxChainInputs) continue;
    const Operand* operands = &binding_.operands[step.first_operand];
    for (size_t i = 0; i < step.input_count; ++i) {
      const Lifetime buffer = IsBuffer(operands[i]) ? buffers_[BufferOf(operands[i])] : Lifetime();
      sources[step.first_operand + i] = {buffer.bytes > 0 ? buffer.first : StepFlow::kOutside,
                                         static_cast<int64_t>(buffer.bytes),
                                         offer.ReadsByRows(i) && !operands[i].is_part};
    }
    const size_t output = BufferOf(operands[step.input_count]);
    flows[index] = {&offer,
                    {&sources[step.first_operand], step.input_count},
                    static_cast<int64_t>(buffers_[output].bytes),
                    output_of_[output] == kInWorkspace && buffers_[output].last > index
                        ? buffers_[output].last
                        : StepFlow::kOutside};
  }
  binding_.chain_offset = binding_.thread_scratch_stride;
  for (const ChainChoice& choice : FindChains(flows)) AddChain({flows, choice});
}

// The steps of a chain run all at once, so whatever one of them uses lives as long as them all.
void StepList::AddChain(Chain chain) {
  const size_t first = chain.first_step;
  const size_t last = first + chain.members.size() - 1;
  const Step& last_step = binding_.steps[last];
  const std::span operands(&binding_.operands[binding_.steps[first].first_operand],
                           &binding_.operands[last_step.first_operand] + last_step.operand_count());
  const size_t first_buffer = BufferOf(operands[binding_.steps[first].input_count]);
  const size_t end_buffer = BufferOf(operands.back()) + 1;
  for (size_t index = first; index <= last; ++index) {
    const Step& step = binding_.steps[index];
    const Operand& scratch = binding_.operands[step.first_operand + step.input_count + 1];
    buffers_[BufferOf(scratch)].bytes = 0;
  }
  for (Operand& operand : operands) {
    if (!IsBuffer(operand)) continue;
    Lifetime& buffer = buffers_[BufferOf(operand)];
    buffer.last = std::max(buffer.last, last);
    if (buffer.first < first || !chain.members[buffer.first - first].is_private) continue;
    buffer.bytes = 0;
    operand = {.base = Operand::kPrivate, .offset = static_cast<int64_t>(buffer.first - first)};
  }
  for (size_t buffer = first_buffer; buffer < end_buffer; ++buffer) buffers_[buffer].first = first;
  binding_.thread_scratch_stride =
      std::max<size_t>(binding_.thread_scratch_stride, binding_.chain_offset + chain.thread_bytes);
  if (chain.part_starts.size() > 2) scratch_threads_ = chain.pool->threads();
  scratch_threads_ = std::max<size_t>(scratch_threads_, 1);
  binding_.chains.push_back(std::move(chain));
}

Binding StepList::Finish() && {
  if constexpr (HasSpeedup("bands")) FormChains();
  for (size_t buffer = 0; buffer < buffers_.size(); ++buffer) {
    if (output_of_[buffer] != kInWorkspace) buffers_[buffer].bytes = 0;
  }
  const MemoryPlan plan = PlanMemory(buffers_);
  const int64_t address_table =
      RoundUp(static_cast<int64_t>(most_operands_ * sizeof(std::byte*)), Allocator::kAlignment);
  for (Operand& operand : binding_.operands) {
    if (!IsBuffer(operand)) continue;
    const size_t buffer = BufferOf(operand);
    if (output_of_[buffer] != kInWorkspace) {
      operand.base = static_cast<uint32_t>(input_count_ + output_of_[buffer]);
    } else {
      operand.base = static_cast<uint32_t>(input_count_ + binding_.outputs.size());
      operand.offset += address_table + static_cast<int64_t>(plan.offsets[buffer]);
    }
  }
  binding_.address_bytes = address_table;
  binding_.thread_scratch_offset = address_table + plan.bytes;
  binding_.workspace_bytes =
      binding_.thread_scratch_offset + scratch_threads_ * binding_.thread_scratch_stride;
  return std::move(binding_);
}

}  // namespace ridgeline::runtime
