#include "commands.h"

namespace ridgeline::cli {

InspectReport Inspect(const Arguments& arguments) {
  if (!arguments.placement) return {InspectModel(arguments.model.Source()), std::nullopt};
  const Inferencer net = arguments.model.Load();
  return {net.Info(), net.Placement(), net.PrecisionName()};
}

}  // namespace ridgeline::cli
