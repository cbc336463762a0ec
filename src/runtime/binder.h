#pragma once

#include <span>
#include <vector>

#include "device/kernel_work.h"
#include "runtime/binding.h"
#include "runtime/stages.h"

namespace ridgeline::runtime {

// What a profile needs to know about one of Binding::kernels.
struct KernelNote {
  // Of the call that has just been made.
  Work WorkOf(const Invocation& invocation) const;

  KernelWork kernel;
  Layout output;                        // The first.
  const Instruction* reader = nullptr;  // For a copy: what needs it. Null for the stage's output.
  const Label* tapped = nullptr;        // For a tap, whose input has the layout `output`.
};

// To be called before a run whose work is counted.
void PrepareToCount(std::span<const KernelNote> notes);

// Binds a stage that is not dynamic to the shapes and strides of `inputs`, and to the elements of
// the keyed ones. The binding refers to `stage`, but not to `inputs`.
// `notes`, if given, gets one for each kernel. With `taps`, which needs `notes`, each labelled
// tensor is followed by a step that has it as its input and does nothing.
Binding Bind(const Stage& stage, std::span<const Tensor* const> inputs,
             std::vector<KernelNote>* notes = nullptr, bool taps = false);

}  // namespace ridgeline::runtime
