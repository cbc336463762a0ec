#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/fork_depth.h"
#include "runtime/plan.h"
#include "runtime/recent_cache.h"

namespace ridgeline::runtime {

// The plan for a model's own outputs, and those for the last few other sets of tensors that were
// asked for. Safe to use from many threads.
class PlanCache {
 public:
  // Builds the default plan.
  explicit PlanCache(const PlanEnvironment& environment);

  const Plan& default_plan() const { return *default_plan_; }

  // Runs the plan for `options.outputs`, which is built if need be.
  NamedTensors Run(const NamedTensors& inputs, const RunOptions& options,
                   Observer* observer = nullptr);

  // That plan. Its results come in an order of its own.
  std::shared_ptr<const Plan> PlanFor(const std::vector<std::string>& outputs);

 private:
  const PlanEnvironment& environment_;
  std::vector<std::string> sorted_default_names_;
  std::shared_ptr<const Plan> default_plan_;
  RecentCache<std::string, Plan> others_;
  std::mutex building_;  // Threads that want the same new plan should not each pack its weights.
  int fork_depth_ = ForkDepth();
};

}  // namespace ridgeline::runtime
