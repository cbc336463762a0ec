#pragma once

#include "base/check.h"

namespace ridgeline::peak {

inline void RequireValidSeconds(double seconds) {
  constexpr double kMostSeconds = 600;
  RIDGELINE_REQUIRE(seconds > 0 && seconds <= kMostSeconds,
                    "seconds must be above 0 and at most {}, not {}", kMostSeconds, seconds);
}

}  // namespace ridgeline::peak
