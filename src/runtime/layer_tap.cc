#include "runtime/layer_tap.h"

#include "device/queue.h"
#include "ridgeline/sequence.h"
#include "runtime/binder.h"

namespace ridgeline::runtime {

void LayerTap::RunStage(const Stage& stage, std::span<const Tensor* const> inputs,
                        const std::shared_ptr<const Binding>& binding,
                        std::span<std::byte* const> bases) {
  std::vector<KernelNote> notes;
  const Binding tapped = Bind(stage, inputs, &notes, /*taps=*/true);
  std::vector<std::byte*> own_bases(bases.begin(), bases.end());
  std::shared_ptr<std::byte> workspace;  // A tap can keep a buffer alive for longer.
  if (tapped.workspace_bytes > binding->workspace_bytes) {
    Allocator& memory = stage.queue != nullptr ? *stage.queue : *SystemAllocator();
    workspace = memory.Allocate(tapped.workspace_bytes);
    own_bases[inputs.size() + tapped.outputs.size()] = workspace.get();
  }
  PrepareToCount(notes);
  tapped.Run(own_bases, [&](size_t index, const Invocation& invocation) {
    const Step& step = tapped.steps[index];
    const KernelNote& note = notes[step.kernel];
    if (step.instruction != nullptr) {
      watcher_.OnStep(step.instruction->id, step.instruction->placement, note.WorkOf(invocation));
    } else if (const Label* label = note.tapped) {
      const Tensor tensor(note.output, const_cast<std::byte*>(invocation.inputs[0]), nullptr,
                          stage.queue);
      watcher_.OnTensor({label->name, tensor.To(nullptr), label->maker, label->is_view});
    }
  });
}

std::vector<Tensor> LayerTap::RunDynamic(const Instruction& instruction,
                                         std::span<const Tensor> /*inputs*/,
                                         FunctionRef<std::vector<Tensor>()> run) {
  std::vector<Tensor> outputs = run();
  watcher_.OnStep(instruction.id, instruction.placement, {});
  for (const Label& label : instruction.labels) {
    const Tensor& tensor = outputs[label.output];
    if (tensor.defined() && !IsSequence(tensor.type())) {
      watcher_.OnTensor({label.name, tensor.To(nullptr), label.maker, label.is_view});
    }
  }
  return outputs;
}

}  // namespace ridgeline::runtime
