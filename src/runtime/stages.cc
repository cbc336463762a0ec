#include "runtime/stages.h"

#include <limits>
#include <utility>

#include "device/queue.h"
#include "ops/delegated.h"
#include "runtime/families.h"

namespace ridgeline::runtime {
namespace {

constexpr size_t kNone = std::numeric_limits<size_t>::max();

class Cutter {
 public:
  explicit Cutter(Program program)
      : program_(std::move(program)),
        values_(program_.constants.size()),
        stages_(1),
        register_count_(program_.input_count) {
    for (size_t input = 0; input < program_.input_count; ++input) values_[input].home = input;
  }

  StagedProgram Run(const std::vector<bool>& may_forward, const Device& host_copier) {
    for (Instruction& instruction : program_.instructions) {
      if (MustCutBefore(instruction)) stages_.emplace_back();
      Append(std::move(instruction));
      if (stages_.back().is_dynamic()) stages_.emplace_back();
    }
    std::vector<StagedProgram::Forward> forwards;
    for (size_t result = 0; result < program_.results.size(); ++result) {
      const ValueId value = Import(program_.results[result], /*keyed=*/false, !may_forward[result]);
      const size_t input = values_[program_.results[result]].input;
      if (may_forward[result] && input != kNone) {
        forwards.push_back({result, input});
      } else {
        stages_.back().outputs.push_back({value, kNone});
      }
    }
    MarkLastUses();
    for (Stage& stage : stages_) {
      stage.families = FindFamilies(stage);
      if (stage.queue == nullptr) stage.copier = &host_copier;
    }
    return {std::move(stages_), std::move(forwards), register_count_};
  }

 private:
  // A value of the program, as the latest stage to use it sees it.
  struct Sighting {
    size_t stage = kNone;
    ValueId value = 0;     // Its number there.
    size_t input = kNone;  // Its place among the inputs there.
    bool is_data = false;  // Whether it only comes to exist when that stage runs.
    size_t home = kNone;   // Its register, once it has one.
  };

  size_t current() const { return stages_.size() - 1; }

  bool MustCutBefore(const Instruction& instruction) const {
    if (instruction.role == Role::kDynamic) return !stages_.back().instructions.empty();
    const Stage& stage = stages_.back();
    if (instruction.device != nullptr && stage.copier != nullptr &&
        instruction.device->Queue() != stage.queue) {
      return true;
    }
    for (size_t i = 0; i < instruction.inputs.size(); ++i) {
      const Sighting& input = values_[instruction.inputs[i]];
      if (input.stage == current() && input.is_data && instruction.BindingReads(i)) return true;
    }
    return false;
  }

  void Append(Instruction instruction) {
    for (size_t i = 0; i < instruction.inputs.size(); ++i) {
      instruction.inputs[i] =
          Import(instruction.inputs[i], instruction.BindingReads(i), instruction.RunReads(i));
    }
    Stage& stage = stages_.back();
    if (const auto* delegated = instruction.op->As<Delegated>()) {
      stage.queue = static_cast<DeviceQueue*>(delegated->memory);
    } else if (instruction.device != nullptr && stage.copier == nullptr) {
      stage.queue = instruction.device->Queue();
      stage.copier = instruction.device;
    }
    for (ValueId& output : instruction.outputs) {
      values_[output] = {current(), stage.value_count, kNone, instruction.role != Role::kShape};
      output = stage.value_count++;
    }
    stage.instructions.push_back(std::move(instruction));
  }

  // The current stage's number for a value of the program, which is brought in if need be.
  ValueId Import(ValueId id, bool keyed, bool read) {
    Stage& stage = stages_.back();
    Sighting& seen = values_[id];
    if (seen.stage != current() && program_.constants[id] != nullptr) {
      seen = {current(), stage.value_count++};
      stage.constants.push_back({seen.value, program_.constants[id]});
    } else if (seen.stage != current()) {
      if (seen.home == kNone) {
        seen.home = register_count_++;
        stages_[seen.stage].outputs.push_back({seen.value, seen.home});
      }
      seen = {current(), stage.value_count++, stage.inputs.size(), false, seen.home};
      stage.inputs.push_back({seen.value, seen.home});
    }
    if (keyed && seen.input != kNone) stage.inputs[seen.input].keyed = true;
    if (read && seen.input != kNone) stage.inputs[seen.input].read = true;
    return seen.value;
  }

  void MarkLastUses() {
    for (const Sighting& seen : values_) {
      if (seen.input != kNone) stages_[seen.stage].inputs[seen.input].last_use = true;
    }
  }

  Program program_;
  std::vector<Sighting> values_;
  std::vector<Stage> stages_;
  size_t register_count_;
};

}  // namespace

StagedProgram CutIntoStages(Program program, const std::vector<bool>& may_forward,
                            const Device& host_copier) {
  return Cutter(std::move(program)).Run(may_forward, host_copier);
}

}  // namespace ridgeline::runtime
