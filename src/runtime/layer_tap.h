#pragma once

#include "ridgeline/layer_watcher.h"
#include "runtime/observer.h"

namespace ridgeline::runtime {

// Shows a run's steps and labelled tensors to a watcher. It binds each stage again with taps, which
// gives the same kernels on the same layouts, and so the same results.
class LayerTap final : public Observer {
 public:
  explicit LayerTap(LayerWatcher& watcher) : watcher_(watcher) {}

  void RunStage(const Stage& stage, std::span<const Tensor* const> inputs,
                const std::shared_ptr<const Binding>& binding,
                std::span<std::byte* const> bases) override;
  std::vector<Tensor> RunDynamic(const Instruction& instruction, std::span<const Tensor> inputs,
                                 FunctionRef<std::vector<Tensor>()> run) override;

 private:
  LayerWatcher& watcher_;
};

}  // namespace ridgeline::runtime
