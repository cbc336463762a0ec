#pragma once

#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "ops/control.h"
#include "runtime/plan.h"

namespace ridgeline::runtime {

// A Control op, with a plan for each of its bodies.
class ControlStep {
 public:
  // `op` outlives this. A body that turns out to be invalid is an error only when it runs.
  ControlStep(const PlanEnvironment& environment, const Control& op);

  std::vector<Tensor> Run(std::span<Tensor> inputs, Observer* observer) const;

  void AppendPlacement(std::vector<NodePlacement>& placement) const;

 private:
  struct CompiledBody {
    std::unique_ptr<const Plan> plan;
    std::exception_ptr error;  // If there is no plan.
  };

  const Control& op_;
  std::vector<CompiledBody> bodies_;
};

// Runs a stage of one dynamic op, or with `control` one Control op.
std::vector<Tensor> RunDynamicStage(const Stage& stage, const ControlStep* control,
                                    std::span<const Tensor* const> inputs, Observer* observer);

}  // namespace ridgeline::runtime
