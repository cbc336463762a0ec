#pragma once

#include <filesystem>

#include "formats/model.h"

namespace ridgeline {

// Throws if writing to `output` would destroy a key, or one of the files of `model`.
void RequireReplaceable(const std::filesystem::path& output, const Model& model);

}  // namespace ridgeline
