// Shares of work, in words.
#pragma once

#include <string>

#include "ridgeline/step_times.h"

namespace ridgeline::report {

// With three digits, so that a small share does not read as none.
std::string Percent(double share);

// How much of the work was in fixed point, which some must be, and how much of that was recomputed.
std::string DescribeFixedPoint(const Work& work);

}  // namespace ridgeline::report
