// What a stage needs besides, if its device has memory of its own.
#pragma once

#include <span>

#include "base/function_ref.h"
#include "runtime/binding.h"
#include "runtime/stages.h"

namespace ridgeline::runtime {

// Copies to each device the constants that its stages read.
void UploadConstants(std::span<Stage> stages);

// Calls `run`, and then throws if a kernel has reported a fault. `status` starts the workspace.
void CheckingFaults(DeviceQueue& queue, const Binding& binding, std::byte* status,
                    FunctionRef<void()> run);

}  // namespace ridgeline::runtime
