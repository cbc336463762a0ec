/// @file
/// Looking at the tensors that pass between the steps of a run.
#pragma once

#include <cstddef>
#include <string_view>

#include "ridgeline/inferencer.h"
#include "ridgeline/step_times.h"

namespace ridgeline {

/// A tensor of the model that the plan holds in memory. One inside a fused step never is.
struct LayerTensor {
  /// Its ONNX name. In a subgraph or function, that follows the node's first output and a slash.
  std::string_view name;
  Tensor tensor;         ///< With any strides. Its memory is valid only during the call.
  size_t step = 0;       ///< The step that computed its elements.
  bool is_view = false;  ///< Whether it is a reshape, transpose or slice of another LayerTensor.
};

/// What Inferencer::Watch reports to, in the order of the run and on the caller's thread. A loop's
/// body is reported in every iteration.
class LayerWatcher {
 public:
  virtual ~LayerWatcher() = default;

  /// A kernel, or a dynamic or control op, has run; no kernel does for an empty result. `step`
  /// stands for it in every run of the plan.
  virtual void OnStep(size_t step, const NodePlacement& node, const Work& work) = 0;

  virtual void OnTensor(const LayerTensor& layer) = 0;
};

}  // namespace ridgeline
