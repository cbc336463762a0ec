#pragma once

#include <memory>

#include "eager/shared_parts.h"
#include "ridgeline/eager.h"

namespace ridgeline::eager {

// As EagerDevice::Compile. `parts` outlives it.
std::unique_ptr<EagerProgram> CompileProgram(SharedParts& parts, std::span<const std::byte> model,
                                             bool pointwise);

}  // namespace ridgeline::eager
