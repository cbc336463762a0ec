// A model's inputs, from files or made up.
#pragma once

#include <string>
#include <vector>

#include "arguments.h"
#include "reports.h"
#include "ridgeline/run_files.h"

namespace ridgeline::cli {

struct Inputs {
  NamedTensors tensors;
  std::vector<TensorSummary> summaries;
  std::vector<std::string> made_up;

  void Add(const std::string& name, Tensor tensor, std::string contents);
};

// To stderr. A line that was printed before is left out.
void Print(const Notes& notes);

// The config among the arguments, or an empty one.
RunConfig ReadConfig(const InputArguments& arguments);

// Loads the model that the arguments name, or else the config.
Inferencer LoadModel(ModelArguments arguments, const RunConfig& config);

// The first input that no file is given for, or the empty name.
std::string FirstOpenInput(const ModelInfo& info, const InputArguments& arguments,
                           const RunConfig& config);

// Those in --data; or else as many as were asked for, which differ in what is made up.
std::vector<Sample> ChooseSamples(const Arguments& arguments, const ModelInfo& info,
                                  const RunConfig& config);

// Reads each NAME=FILE, and the config's files for the other inputs.
Inputs ReadFiles(const ModelInfo& info, const InputArguments& arguments, const RunConfig& config);

// Of every input, as CompleteInputs would make it up.
std::map<std::string, Shape> InputShapes(const ModelInfo& info, const InputArguments& arguments);

// Reads the files, and makes up the model's other inputs. A dynamic axis takes its size from
// `arguments.dims`, else from an axis of the same name in a file or a given shape; else it is 1,
// and a line on stderr says so. Each `sample` has its own random values, the same every time.
Inputs CompleteInputs(const ModelInfo& info, const InputArguments& arguments,
                      const RunConfig& config, size_t sample = 0);

}  // namespace ridgeline::cli
