#pragma once

#include <string>
#include <utility>
#include <vector>

#include "hls/design.h"
#include "hls/identity.h"
#include "hls/parts.h"

namespace ridgeline::hls {

// Its presence marks a folder as an export.
inline constexpr const char* kSettingsFile = "design.mk";

// Paths and contents. kSettingsFile is the first.
using Files = std::vector<std::pair<std::string, std::string>>;

Files ProjectFiles(const Design& design, const Part& part, const HlsReport& report,
                   const Identity& identity, bool takes_batches);

}  // namespace ridgeline::hls
