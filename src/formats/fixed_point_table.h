// A bundle's table of fixed-point formats, which is JSON.
#pragma once

#include <string>
#include <string_view>

#include "ridgeline/model_info.h"

namespace ridgeline {

// The empty text is the empty table.
FixedPointTable ReadTable(std::string_view text);

}  // namespace ridgeline
