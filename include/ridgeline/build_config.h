/// @file
/// Builds with only what some models need. docs/small-builds.md is the guide.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "ridgeline/inferencer.h"

namespace ridgeline {

/// Sorted names, under "operators", "kernels", "types", "devices" and the like.
struct BuildConfig {
  std::map<std::string, std::vector<std::string>> parts;
};

/// Loads each model. @throws Error if one does not load.
BuildConfig FindBuildConfig(std::span<const Inferencer::Builder> models);

/// The file that CMake takes as RIDGELINE_BUILD_CONFIG.
std::string ToText(const BuildConfig& config);

}  // namespace ridgeline
