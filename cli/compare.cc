#include <fmt/core.h>

#include <algorithm>

#include "commands.h"
#include "inputs.h"

namespace ridgeline::cli {
namespace {

ModelArguments BaselineOf(const Arguments& arguments) {
  const BaselineArguments& given = arguments.baseline;
  ModelArguments baseline = arguments.model;
  if (given.path) baseline.path = *given.path;
  if (given.device) {
    baseline.device = *given.device;
    baseline.device_index.reset();
  }
  baseline.precision = given.precision;
  baseline.no_optimize |= given.no_optimize;
  baseline.strict = false;
  baseline.encrypted = false;
  return baseline;
}

}  // namespace

bool HasTwoSides(const Arguments& arguments) {
  const ModelArguments& tested = arguments.model;
  const ModelArguments baseline = BaselineOf(arguments);
  return arguments.baseline.path || baseline.Chain() != tested.Chain() ||
         baseline.precision != tested.precision || baseline.no_optimize != tested.no_optimize;
}

CompareReport Compare(const Arguments& arguments) {
  const RunConfig config = ReadConfig(arguments.inputs);
  const Inferencer tested = LoadModel(arguments.model, config);
  const std::vector<Sample> samples = ChooseSamples(arguments, tested.Info(), config);
  Comparer comparer(tested, LoadModel(BaselineOf(arguments), config), arguments.outputs);
  CompareReport report{.min_snr = arguments.min_snr};
  for (size_t index = 0; index < samples.size(); ++index) {
    RunConfig files{.inputs = samples[index].inputs};
    files.inputs.insert(config.inputs.begin(), config.inputs.end());
    try {
      const Inputs inputs = CompleteInputs(tested.Info(), arguments.inputs, files, index);
      if (index == 0) report.inputs = inputs.summaries;
      report.made_up.insert(inputs.made_up.begin(), inputs.made_up.end());
      comparer.Add(inputs.tensors);
    } catch (const Error& error) {
      if (!arguments.data) throw;
      throw Error(fmt::format("sample '{}': {}", samples[index].path.string(), error.what()));
    }
    if (arguments.data) report.sample_paths.push_back(samples[index].path.string());
  }
  report.comparison = comparer.Result();
  return report;
}

}  // namespace ridgeline::cli
