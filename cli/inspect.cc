#include "commands.h"

namespace ridgeline::cli {

InspectReport Inspect(const Arguments& arguments) {
  if (!arguments.placement) return {InspectModel(arguments.model.Source()), std::nullopt};
  const Inferencer net = arguments.model.Load();
  return {net.Info(), net.Placement(), net.PrecisionName()};
}

BuildConfig InspectForBuild(const Arguments& arguments) {
  std::vector models = {arguments.model.Builder()};
  for (const std::string& path : arguments.more_models)
    models.push_back(arguments.model.Builder().WithModel(path));
  return FindBuildConfig(models);
}

}  // namespace ridgeline::cli
