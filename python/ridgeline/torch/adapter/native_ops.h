// The one kernel behind every native operator. The first call with each signature asks Python for
// the operator as an ONNX model; later ones only look it up and run it.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace ridgeline::adapter {

// Replaces the arguments with the results. Returns false if the host has to run the call, or to
// say what is wrong with it.
bool RunNatively(const c10::OperatorHandle& op, torch::jit::Stack& stack);

}  // namespace ridgeline::adapter
