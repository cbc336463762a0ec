#include "report/shares.h"

#include <fmt/core.h>

namespace ridgeline::report {

std::string Percent(double share) { return fmt::format("{:.3g}%", 100 * share); }

std::string DescribeFixedPoint(const Work& work) {
  return fmt::format("{} of the executed FLOPs, and {} of those were recomputed in f32",
                     Percent(work.fixed_point_flops / work.executed_flops),
                     Percent(work.RecomputedShare()));
}

}  // namespace ridgeline::report
