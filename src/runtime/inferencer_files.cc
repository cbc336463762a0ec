// Apart from the rest, so that a static program that reads no files links no parser of them.
#include "ridgeline/inferencer.h"
#include "ridgeline/run_files.h"

namespace ridgeline {

NamedTensors Inferencer::RunFiles(const TensorFiles& files, const RunOptions& options) const {
  return Run(ReadInputs(Info(), files), options);
}

NamedTensors Inferencer::RunConfigFile(const std::filesystem::path& config,
                                       const RunOptions& options) const {
  return RunFiles(ReadRunConfig(config).inputs, options);
}

}  // namespace ridgeline
