#include "runtime/plan_cache.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/check.h"
#include "base/name_list.h"

namespace ridgeline::runtime {
namespace {

// Few, since each plan has its own packed weights.
constexpr size_t kOtherPlans = 4;

std::vector<std::string> Sorted(std::vector<std::string> names) {
  std::ranges::sort(names);
  return names;
}

std::vector<Value*> FindTensors(const Model& model, const std::vector<std::string>& names) {
  std::vector<Value*> values;
  for (const std::string& name : names) {
    const auto found = model.tensors.find(name);
    RIDGELINE_REQUIRE(found != model.tensors.end(),
                      "the model has no tensor '{}'; its outputs are {}", name,
                      NameList(model.info.outputs, &TensorInfo::name));
    values.push_back(found->second);
  }
  return values;
}

// `results`, which have the same names in another order, in the order of `names`.
NamedTensors Reorder(NamedTensors results, const std::vector<std::string>& names) {
  std::vector<size_t> places(names.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(
      places, {}, [&](size_t place) -> auto& { return names[place]; });
  std::ranges::stable_sort(results, {}, &NamedTensors::value_type::first);
  NamedTensors reordered(names.size());
  for (size_t i = 0; i < places.size(); ++i) reordered[places[i]] = std::move(results[i]);
  return reordered;
}

}  // namespace

PlanCache::PlanCache(const PlanEnvironment& environment)
    : environment_(environment),
      sorted_default_names_(Sorted(OutputNames(environment.model.info))),
      default_plan_(std::make_shared<const Plan>(environment)),
      others_(kOtherPlans) {}

NamedTensors PlanCache::Run(const NamedTensors& inputs, const RunOptions& options,
                            Observer* observer) {
  if (options.outputs.empty()) return default_plan_->Run(inputs, options, observer);
  return Reorder(PlanFor(options.outputs)->Run(inputs, options, observer), options.outputs);
}

std::shared_ptr<const Plan> PlanCache::PlanFor(const std::vector<std::string>& outputs) {
  const std::vector<std::string> sorted_names = Sorted(outputs);
  if (outputs.empty() || sorted_names == sorted_default_names_) return default_plan_;
  if (auto plan = others_.Find(sorted_names)) return plan;
  // After a fork, the mutex may belong to a thread that is no longer there.
  std::unique_lock lock(building_, std::defer_lock);
  if (ForkDepth() == fork_depth_) lock.lock();
  if (auto plan = others_.Find(sorted_names)) return plan;
  auto plan = std::make_shared<const Plan>(
      environment_, FindTensors(environment_.model, sorted_names), sorted_names);
  others_.Insert(sorted_names, plan);
  return plan;
}

}  // namespace ridgeline::runtime
