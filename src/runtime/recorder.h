#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "ridgeline/step_times.h"
#include "runtime/binder.h"
#include "runtime/observer.h"

namespace ridgeline::runtime {

using Clock = std::chrono::steady_clock;

inline double Seconds(Clock::duration duration) {
  return std::chrono::duration<double>(duration).count();
}

// Times the steps of one thread's runs of one plan, which must outlive it.
//
// Time is a chain of marks. Each gives the time since the one before to a step, so none is lost
// between steps, and each stretch holds exactly one reading of the clock. What lies between
// kernels goes to the control op that is running, or else to step 0, the runtime.
class Recorder final : public Observer {
 public:
  enum class Mode : uint8_t {
    kCount,  // Also counts calls, work and binding time, which disturbs the times.
    kTime,
    kTrace,  // Also keeps the timeline.
  };

  // Fills in the steps, the timeline and the figures on binding, but no step's time.
  explicit Recorder(StepTimes& result);

  // Returns each step's seconds during `runs`, without the clock's cost.
  std::vector<double> Record(Mode mode, FunctionRef<void()> runs);

  void RunStage(const Stage& stage, std::span<const Tensor* const> inputs,
                const std::shared_ptr<const Binding>& binding,
                std::span<std::byte* const> bases) override;
  std::vector<Tensor> RunDynamic(const Instruction& instruction, std::span<const Tensor> inputs,
                                 FunctionRef<std::vector<Tensor>()> run) override;
  Tensor Transfer(const Tensor& tensor, DeviceMemory* memory, Allocator& host) override;

 private:
  static constexpr size_t kNoStep = SIZE_MAX;  // For the recorder's own work.

  struct TimeMark {
    size_t step;
    Clock::time_point time;
  };

  struct KnownBinding {
    std::shared_ptr<const Binding> binding;  // Keeps its address from being used again.
    std::vector<KernelNote> notes;
    std::vector<size_t> steps;  // Ours, for each of its own.
  };

  // An instruction and 0; or for a copy, the instruction or stage that needs it and its number.
  // For transfers, the device's memory and their direction.
  using StepKey = std::pair<const void*, int>;

  void Mark(size_t step) { marks_.push_back({step, Clock::now()}); }
  void MarkHost();
  void AddUpMarks();
  void MeasureClock();
  size_t StepFor(const StepKey& key, const NodePlacement& node);
  void Count(size_t step, const Work& work, const Layout& output);
  void CountChain(const KnownBinding& known, const Chain& chain, std::span<std::byte* const> bases);
  void TimeChain(const KnownBinding& known, const Chain& chain, std::span<std::byte* const> bases);
  void TimeOnDevice(const KnownBinding& known, DeviceQueue& queue,
                    std::span<std::byte* const> bases);
  void ForgetEvictedBindings();
  const KnownBinding& Learn(const Stage& stage, std::span<const Tensor* const> inputs,
                            const std::shared_ptr<const Binding>& binding);

  StepTimes& result_;
  Mode mode_ = Mode::kCount;
  size_t host_step_ = 0;
  std::vector<TimeMark> marks_;
  std::vector<double> seconds_;
  std::map<StepKey, size_t> steps_;
  std::unordered_map<const Binding*, KnownBinding> bindings_;
  const KnownBinding* latest_ = nullptr;  // A look-up would show in the smallest models.
  size_t bindings_after_sweep_ = 0;
};

}  // namespace ridgeline::runtime
