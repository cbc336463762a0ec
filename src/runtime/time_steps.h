#pragma once

#include "ridgeline/step_times.h"
#include "runtime/plan.h"

namespace ridgeline::runtime {

// Runs the plan with and without a Recorder, in turn, for about `seconds`. Leaves out what only the
// Inferencer knows: the precision, the threads and the time to load.
StepTimes TimeSteps(const Plan& plan, const NamedTensors& inputs, double seconds);

}  // namespace ridgeline::runtime
