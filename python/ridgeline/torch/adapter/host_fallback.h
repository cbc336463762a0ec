#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <string>

namespace ridgeline::adapter {

// Runs PyTorch's CPU kernel on copies of the arguments, and counts that.
void RunOnHost(const c10::OperatorHandle& op, torch::jit::Stack* stack);

void CountFallback(const std::string& name);

}  // namespace ridgeline::adapter
