// What DefaultThreads rests on.
#pragma once

#include <filesystem>
#include <optional>

#include "ridgeline/devices.h"

namespace ridgeline {

// The whole cores (at least 1) that the tightest of this process's control groups allows, in
// either version of cgroups. `root` is the folder that holds proc/ and sys/.
std::optional<int> CpuQuota(const std::filesystem::path& root);

}  // namespace ridgeline
