#include "runtime/recorder.h"

#include <algorithm>
#include <mutex>

#include "device/queue.h"
#include "ops/control.h"
#include "ops/cost.h"
#include "ops/delegated.h"

namespace ridgeline::runtime {
namespace {

// Marks are added up before they crowd the first cache.
constexpr size_t kMarksBetweenSums = 512;

Work DynamicWork(const Op& op, std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  if (op.As<Control>() != nullptr) return {};  // It hands tensors on.
  Work work;
  for (const Tensor& input : inputs) work.activation_bytes += DistinctBytes(input.layout());
  for (const Tensor& output : outputs) work.activation_bytes += DistinctBytes(output.layout());
  return work;
}

}  // namespace

Recorder::Recorder(StepTimes& result) : result_(result) {
  marks_.reserve(2 * kMarksBetweenSums);
  result_.steps = {{.node = {.op = "runtime", .device = "host"}, .calls = 1}};
}

std::vector<double> Recorder::Record(Mode mode, FunctionRef<void()> runs) {
  mode_ = mode;
  MeasureClock();
  seconds_.clear();
  marks_.clear();
  Mark(kNoStep);
  runs();
  Mark(0);
  AddUpMarks();
  return seconds_;
}

// The fastest of a few chains, since an interrupt only ever adds.
void Recorder::MeasureClock() {
  constexpr int kChains = 4;
  constexpr int kLength = 64;
  Clock::duration fastest = Clock::duration::max();
  for (int chain = 0; chain < kChains; ++chain) {
    marks_.clear();
    for (int i = 0; i <= kLength; ++i) Mark(kNoStep);
    fastest = std::min(fastest, marks_.back().time - marks_.front().time);
  }
  result_.clock_seconds = Seconds(fastest) / kLength;
}

void Recorder::MarkHost() {
  Mark(host_step_);
  if (marks_.size() < kMarksBetweenSums) return;
  AddUpMarks();
  Mark(kNoStep);
}

void Recorder::AddUpMarks() {
  std::vector<TimelineEvent>& timeline = result_.timeline;
  seconds_.resize(result_.steps.size());
  for (size_t i = 1; i < marks_.size(); ++i) {
    const auto [step, time] = marks_[i];
    if (step == kNoStep) continue;
    const double seconds = Seconds(time - marks_[i - 1].time) - result_.clock_seconds;
    seconds_[step] += seconds;
    if (mode_ != Mode::kTrace || timeline.size() == StepTimes::kMaxEvents) continue;
    const double start = timeline.empty() ? 0 : timeline.back().start + timeline.back().seconds;
    timeline.push_back({step, start, std::max(seconds, 0.0)});
  }
  marks_.clear();
}

size_t Recorder::StepFor(const StepKey& key, const NodePlacement& node) {
  const auto [entry, added] = steps_.try_emplace(key, result_.steps.size());
  if (added) result_.steps.push_back({node});
  return entry->second;
}

void Recorder::Count(size_t step, const Work& work, const Layout& output) {
  TimedStep& total = result_.steps[step];
  if (total.calls++ == 0) std::tie(total.type, total.shape) = std::tie(output.type, output.shape);
  total.work += work;
}

// A loop may have new shapes in every iteration. Sweeping only after a doubling keeps this linear.
void Recorder::ForgetEvictedBindings() {
  if (bindings_.size() <= 2 * bindings_after_sweep_) return;
  std::erase_if(bindings_, [](const auto& entry) { return entry.second.binding.use_count() == 1; });
  bindings_after_sweep_ = bindings_.size();
}

// Binds the stage again, this time with notes, so that ordinary bindings need not carry any.
const Recorder::KnownBinding& Recorder::Learn(const Stage& stage,
                                              std::span<const Tensor* const> inputs,
                                              const std::shared_ptr<const Binding>& binding) {
  Mark(host_step_);
  ForgetEvictedBindings();
  KnownBinding& known = bindings_[binding.get()] = {binding};
  Bind(stage, inputs, &known.notes);
  std::map<const void*, int> copies;
  for (const Step& step : binding->steps) {
    if (step.instruction != nullptr) {
      known.steps.push_back(StepFor({step.instruction, 0}, step.instruction->placement));
      continue;
    }
    const Instruction* reader = known.notes[step.kernel].reader;
    NodePlacement node{
        .op = "copy", .device = stage.copier->Describe().name, .kernel = "output copy"};
    const void* owner = &stage;
    if (reader != nullptr) {
      node.kernel = "copy for " + reader->placement.op;
      node.nodes = reader->placement.nodes;
      node.module = reader->placement.module;
      owner = reader;
    }
    known.steps.push_back(StepFor({owner, ++copies[owner]}, node));
  }
  for (const size_t step : known.steps) result_.steps[step].on_host = stage.queue == nullptr;
  if (mode_ == Mode::kCount) {
    const Clock::time_point start = Clock::now();
    Bind(stage, inputs);
    result_.bind_seconds += Seconds(Clock::now() - start);
    result_.workspace_bytes = std::max<int64_t>(result_.workspace_bytes, binding->workspace_bytes);
  }
  Mark(kNoStep);
  return known;
}

void Recorder::RunStage(const Stage& stage, std::span<const Tensor* const> inputs,
                        const std::shared_ptr<const Binding>& binding,
                        std::span<std::byte* const> bases) {
  if (latest_ == nullptr || latest_->binding != binding) {
    const auto found = bindings_.find(binding.get());
    latest_ = found != bindings_.end() ? &found->second : &Learn(stage, inputs, binding);
  }
  const KnownBinding& known = *latest_;
  MarkHost();
  if (mode_ != Mode::kCount && stage.queue != nullptr)
    return TimeOnDevice(known, *stage.queue, bases);
  if (mode_ != Mode::kCount) {
    return binding->Run(
        bases, [&](size_t step, const Invocation&) { Mark(known.steps[step]); },
        [&](const Chain& chain) { TimeChain(known, chain, bases); });
  }
  PrepareToCount(known.notes);
  binding->Run(
      bases,
      [&](size_t step, const Invocation& invocation) {
        const KernelNote& note = known.notes[binding->steps[step].kernel];
        Count(known.steps[step], note.WorkOf(invocation), note.output);
      },
      [&](const Chain& chain) { CountChain(known, chain, bases); });
}

// The device's own clock gives the steps' times. The rest of the wait is the runtime's.
void Recorder::TimeOnDevice(const KnownBinding& known, DeviceQueue& queue,
                            std::span<std::byte* const> bases) {
  const std::vector<double> seconds = queue.Time([&](FunctionRef<void()> after_step) {
    known.binding->Run(bases, [&](size_t /*step*/, const Invocation&) { after_step(); });
  });
  const Clock::time_point end = Clock::now();
  for (size_t step = 0; step < seconds.size(); ++step) {
    const auto time = std::chrono::round<Clock::duration>(
        std::chrono::duration<double>(seconds[step] + result_.clock_seconds));
    marks_.push_back({known.steps[step], std::min(marks_.back().time + time, end)});
  }
}

void Recorder::CountChain(const KnownBinding& known, const Chain& chain,
                          std::span<std::byte* const> bases) {
  const Binding& binding = *known.binding;
  for (size_t step = chain.first_step; step < chain.first_step + chain.members.size(); ++step) {
    const KernelNote& note = known.notes[binding.steps[step].kernel];
    Count(known.steps[step], note.kernel.work, note.output);
    --result_.steps[known.steps[step]].calls;  // Each band counts as one.
  }
  std::mutex one_at_a_time;
  binding.RunChain(chain, bases, [&](size_t step, const Invocation& invocation, int /*thread*/) {
    const std::lock_guard lock(one_at_a_time);
    const uint32_t kernel = binding.steps[step].kernel;
    binding.kernels[kernel](invocation);
    TimedStep& total = result_.steps[known.steps[step]];
    ++total.calls;
    if (const auto& amend = known.notes[kernel].kernel.amend) amend(invocation, total.work);
  });
}

// The steps share the chain's time in proportion to that of their calls on all threads.
void Recorder::TimeChain(const KnownBinding& known, const Chain& chain,
                         std::span<std::byte* const> bases) {
  struct alignas(64) ThreadTimes {
    Clock::duration members[kMaxChainSteps] = {};
  };
  std::vector<ThreadTimes> threads(chain.pool->threads());
  const Binding& binding = *known.binding;
  binding.RunChain(chain, bases, [&](size_t step, const Invocation& invocation, int thread) {
    const Clock::time_point start = Clock::now();
    binding.kernels[binding.steps[step].kernel](invocation);
    threads[thread].members[step - chain.first_step] += Clock::now() - start;
  });
  const Clock::time_point start = marks_.back().time;
  const Clock::duration elapsed = Clock::now() - start;
  double until[kMaxChainSteps];
  double total = 0;
  for (size_t member = 0; member < chain.members.size(); until[member++] = total) {
    for (const ThreadTimes& times : threads) total += Seconds(times.members[member]);
  }
  for (size_t member = 0; member < chain.members.size(); ++member) {
    const auto part =
        std::chrono::round<Clock::duration>(elapsed * (total > 0 ? until[member] / total : 1));
    marks_.push_back({known.steps[chain.first_step + member], start + part});
  }
}

std::vector<Tensor> Recorder::RunDynamic(const Instruction& instruction,
                                         std::span<const Tensor> inputs,
                                         FunctionRef<std::vector<Tensor>()> run) {
  const size_t step = StepFor({&instruction, 0}, instruction.placement);
  MarkHost();
  const size_t outer = std::exchange(host_step_, step);
  std::vector<Tensor> outputs = run();
  if (const auto* delegated = instruction.op->As<Delegated>()) {
    if (delegated->memory != nullptr) delegated->memory->Synchronize();
    result_.steps[step].on_host = false;
  }
  Mark(std::exchange(host_step_, outer));
  if (mode_ == Mode::kCount) {
    Count(step, DynamicWork(*instruction.op, inputs, outputs),
          outputs.empty() ? Layout() : outputs.front().layout());
  }
  return outputs;
}

Tensor Recorder::Transfer(const Tensor& tensor, DeviceMemory* memory, Allocator& host) {
  const bool uploads = memory != nullptr;
  DeviceMemory& device = uploads ? *memory : *tensor.memory();
  const size_t step =
      StepFor({&device, uploads},
              {.op = "copy", .device = device.Name(), .kernel = uploads ? "upload" : "download"});
  result_.steps[step].on_host = false;
  MarkHost();
  Tensor copy = tensor.To(memory, host);
  device.Synchronize();
  Mark(step);
  if (mode_ == Mode::kCount) {
    Work work;
    work.activation_bytes = DistinctBytes(copy.layout());
    Count(step, work, copy.layout());
  }
  return copy;
}

}  // namespace ridgeline::runtime
