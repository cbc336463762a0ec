// Cutting a program wherever a shape depends on data computed in the same run, and wherever
// the work moves to another memory.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "runtime/program.h"

namespace ridgeline::runtime {

// Instructions whose shapes all follow from the stage's inputs, or else one dynamic instruction.
//
// A stage numbers its own values from 0. Tensors pass between stages in registers, of which the
// first hold the model's inputs. The last stage is never dynamic; its outputs are the program's
// results that are not forwarded, in order, and go to no register.
struct Stage {
  struct Input {
    ValueId value;
    size_t source;          // A register.
    bool keyed = false;     // Whether binding depends on its elements.
    bool last_use = false;  // Whether no later stage reads the register.
    bool read = false;      // Whether a run needs its elements.
  };
  struct Output {
    ValueId value;
    size_t target;  // A register.
  };
  struct ConstantValue {
    ValueId value;
    std::shared_ptr<const Constant> constant;
    Tensor resident;  // In `queue`, if a run reads it there.
  };

  bool is_dynamic() const {
    return !instructions.empty() && instructions.front().role == Role::kDynamic;
  }

  std::vector<Instruction> instructions;
  std::vector<uint32_t> families;  // For each instruction, as FindFamilies gives them.
  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<ConstantValue> constants;
  ValueId value_count = 0;
  DeviceQueue* queue = nullptr;    // Where all its tensors lie; null for the host.
  const Device* copier = nullptr;  // A device that works there.
};

struct StagedProgram {
  // A result that the last stage has as an input, and that is handed on in place of being copied
  // to an output.
  struct Forward {
    size_t result;
    size_t input;
  };

  std::vector<Stage> stages;
  std::vector<Forward> forwards;  // In the order of the results.
  size_t register_count = 0;
};

// may_forward[i] says whether result i may share memory with an input or another result.
StagedProgram CutIntoStages(Program program, const std::vector<bool>& may_forward,
                            const Device& host_copier);

}  // namespace ridgeline::runtime
