#include <set>

#include "commands.h"
#include "inputs.h"
#include "ridgeline/sequence.h"

namespace ridgeline::cli {
namespace {

constexpr int64_t kPreviewLength = 10;

// An output may also be an input or a constant, which no node computes.
std::vector<std::string> EveryTensor(const ModelInfo& info) {
  std::vector<std::string> names = info.tensor_names;
  std::set<std::string> listed(names.begin(), names.end());
  for (const TensorInfo& output : info.outputs) {
    if (listed.insert(output.name).second) names.push_back(output.name);
  }
  return names;
}

// The integers of the tensors that have a format, and the wide ones that are rescaled to them.
std::vector<std::string> EveryInteger(const ModelInfo& info) {
  if (info.fixed_point.empty()) {
    throw InvalidError("--integers needs a bundle that `ridgeline quantize` wrote");
  }
  std::set<std::string> integers;
  for (const auto& [name, format] : info.fixed_point)
    integers.insert({format.integers, name + ":wide"});
  std::vector<std::string> names = info.tensor_names;
  std::erase_if(names, [&](const std::string& name) { return !integers.contains(name); });
  return names;
}

// The items of a sequence "s" become "s.0", "s.1" and so on. An absent optional is left out.
NamedTensors PlainTensors(const NamedTensors& results) {
  NamedTensors tensors;
  for (const auto& [name, result] : results) {
    if (IsSequence(result.type())) {
      size_t index = 0;
      for (const Tensor& item : ItemsOf(result)) {
        tensors.emplace_back(name + "." + std::to_string(index++), item);
      }
    } else if (result.defined()) {
      tensors.emplace_back(name, result);
    }
  }
  return tensors;
}

}  // namespace

RunReport Run(const Arguments& arguments) {
  const RunConfig config = ReadConfig(arguments.inputs);
  const Inferencer net = LoadModel(arguments.model, config);
  const NamedTensors results =
      PlainTensors(net.Run(ReadFiles(net.Info(), arguments.inputs, config).tensors,
                           {.outputs = arguments.integers     ? EveryInteger(net.Info())
                                       : arguments.all_layers ? EveryTensor(net.Info())
                                                              : arguments.outputs}));
  RunReport report{.written = arguments.output_directory.has_value(),
                   .precision = net.PrecisionName()};
  std::vector<std::filesystem::path> paths;
  if (arguments.output_directory) {
    paths = WriteResults(*arguments.output_directory, results, arguments.output_format);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const auto& [name, tensor] = results[i];
    report.outputs.push_back(
        {name, tensor.type(), tensor.shape(),
         report.written ? paths[i].string() : PreviewElements(tensor, kPreviewLength)});
  }
  return report;
}

}  // namespace ridgeline::cli
