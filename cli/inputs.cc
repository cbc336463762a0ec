#include "inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <set>

namespace ridgeline::cli {
namespace {

using Sizes = std::map<std::string, int64_t>;
using Shapes = std::map<std::string, Shape>;

TensorFiles ParseAssignments(const ModelInfo& info, const std::vector<std::string>& assignments) {
  TensorFiles files;
  for (const std::string& assignment : assignments) {
    size_t split = assignment.find('=');
    for (const TensorInfo& input : info.inputs) {
      if (assignment.starts_with(input.name + '=')) split = std::max(split, input.name.size());
    }
    const std::string name = assignment.substr(0, split);
    if (!files.emplace(name, assignment.substr(split + 1)).second) {
      throw InvalidError(fmt::format("input '{}' is given twice", Printable(name)));
    }
  }
  return files;
}

// `dims`, and the sizes that `shapes` give to the other named axes.
Sizes NamedSizes(const ModelInfo& info, Sizes dims, const Shapes& shapes) {
  for (const TensorInfo& input : info.inputs) {
    const auto given = shapes.find(input.name);
    for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
      const auto* name = std::get_if<std::string>(&(*input.shape)[axis]);
      if (name == nullptr || name->empty()) continue;
      if (given != shapes.end() && axis < given->second.size()) {
        dims.emplace(*name, given->second[axis]);
      }
    }
  }
  return dims;
}

Shape AssumeShape(const TensorInfo& input, Sizes& sizes) {
  const std::string input_name = Printable(input.name);
  if (!input.shape) {
    throw InvalidError(fmt::format("input '{}' declares no shape; give it --shape", input_name));
  }
  Shape shape;
  for (const DeclaredDim& dim : *input.shape) {
    const auto* name = std::get_if<std::string>(&dim);
    if (name == nullptr) {
      shape.push_back(std::get<int64_t>(dim));
    } else if (name->empty()) {
      Print({fmt::format("assuming that axis {} of '{}' is 1; --shape sets it", shape.size(),
                         input_name)});
      shape.push_back(1);
    } else {
      const auto [entry, assumed] = sizes.emplace(*name, 1);
      if (assumed) Print({fmt::format("assuming --dim {}=1", Printable(*name))});
      shape.push_back(entry->second);
    }
  }
  return shape;
}

template <class T, class Generate>
void Fill(const Tensor& tensor, const Generate& generate) {
  std::generate_n(reinterpret_cast<T*>(tensor.raw_data()), tensor.size(), generate);
}

// Fills `tensor`, and says with what.
std::string MakeUp(const std::string& name, const Tensor& tensor, std::mt19937& random) {
  const auto fraction = [&] { return static_cast<float>(random() >> 8) * 0x1p-24F; };
  switch (tensor.type()) {
    case DataType::kF32:
      Fill<float>(tensor, fraction);
      return "random in [0, 1)";
    case DataType::kF64:
      Fill<double>(tensor, fraction);
      return "random in [0, 1)";
    case DataType::kC64:
    case DataType::kC128:
      return MakeUp(name, tensor.Parts(), random);
    case DataType::kF16:  // The exponent of 0.5, and a random mantissa.
      Fill<uint16_t>(tensor, [&] { return 0x3800 | (random() & 0x3ff); });
      return "random in [0.5, 1)";
    case DataType::kBF16:
      Fill<uint16_t>(tensor, [&] { return 0x3f00 | (random() & 0x7f); });
      return "random in [0.5, 1)";
    default:
      break;
  }
  // 1 is valid as a token, position, length or divisor, and as a mask it hides nothing. But some
  // encoders have only one token type.
  const std::span bytes(tensor.raw_data(), tensor.layout().bytes());
  std::ranges::fill(bytes, std::byte{0});
  if (name.find("token_type") != std::string::npos) return "all 0";
  const size_t size = SizeOf(tensor.type());
  for (size_t lowest = 0; lowest < bytes.size(); lowest += size) bytes[lowest] = std::byte{1};
  return "all 1";
}

}  // namespace

void Inputs::Add(const std::string& name, Tensor tensor, std::string contents) {
  summaries.push_back({name, tensor.type(), tensor.shape(), std::move(contents)});
  tensors.emplace_back(name, std::move(tensor));
}

void Print(const Notes& notes) {
  static std::set<std::string> printed;
  for (const std::string& note : notes) {
    if (printed.insert(note).second) fmt::print(stderr, "{}\n", note);
  }
}

RunConfig ReadConfig(const InputArguments& arguments) {
  if (arguments.config.empty()) return {};
  Notes notes;
  RunConfig config = ReadRunConfig(arguments.config, &notes);
  Print(notes);
  return config;
}

Inferencer LoadModel(ModelArguments arguments, const RunConfig& config) {
  if (arguments.path.empty()) arguments.path = config.model.string();
  if (arguments.path.empty()) {
    throw InvalidError("the config has no 'model_path'; add one, or name the model in the command");
  }
  return arguments.Load();
}

std::string FirstOpenInput(const ModelInfo& info, const InputArguments& arguments,
                           const RunConfig& config) {
  const TensorFiles files = ParseAssignments(info, arguments.files);
  for (const TensorInfo& input : info.inputs) {
    if (!files.contains(input.name) && !config.inputs.contains(input.name)) return input.name;
  }
  return "";
}

std::vector<Sample> ChooseSamples(const Arguments& arguments, const ModelInfo& info,
                                  const RunConfig& config) {
  if (!arguments.data) return std::vector<Sample>(arguments.samples.value_or(1));
  Notes notes;
  std::vector<Sample> samples =
      ListSamples(*arguments.data, FirstOpenInput(info, arguments.inputs, config), &notes);
  Print(notes);
  samples.resize(std::min(samples.size(), arguments.samples.value_or(samples.size())));
  return samples;
}

Inputs ReadFiles(const ModelInfo& info, const InputArguments& arguments, const RunConfig& config) {
  for (const auto& entry : arguments.shapes) IndexOf(info.inputs, entry.first);
  TensorFiles files = ParseAssignments(info, arguments.files);
  files.insert(config.inputs.begin(), config.inputs.end());
  for (auto& [name, file] : files) {
    if (!file.layout) file.layout = arguments.layout;
    if (arguments.shapes.contains(name)) file.shape = arguments.shapes.at(name);
  }
  Notes notes;
  Inputs inputs;
  for (const auto& [name, tensor] : ReadInputs(info, files, arguments.dims, &notes)) {
    inputs.Add(name, tensor, files[name].path.string());
  }
  Print(notes);
  return inputs;
}

Shapes InputShapes(const ModelInfo& info, const InputArguments& arguments) {
  ReadFiles(info, arguments, {});  // It checks the names.
  Shapes shapes = arguments.shapes;
  Sizes sizes = NamedSizes(info, arguments.dims, shapes);
  for (const TensorInfo& input : info.inputs) {
    if (!shapes.contains(input.name)) shapes[input.name] = AssumeShape(input, sizes);
  }
  return shapes;
}

Inputs CompleteInputs(const ModelInfo& info, const InputArguments& arguments,
                      const RunConfig& config, size_t sample) {
  Inputs inputs = ReadFiles(info, arguments, config);
  Shapes shapes = arguments.shapes;
  std::set<std::string> from_files;
  for (const auto& [name, tensor] : inputs.tensors) {
    shapes[name] = tensor.shape();
    from_files.insert(name);
  }
  Sizes sizes = NamedSizes(info, arguments.dims, shapes);
  std::mt19937 random(std::mt19937::default_seed + sample);
  for (const TensorInfo& input : info.inputs) {
    if (from_files.contains(input.name)) continue;
    const bool shaped = shapes.contains(input.name);
    const Tensor tensor(input.type, shaped ? shapes[input.name] : AssumeShape(input, sizes));
    inputs.Add(input.name, tensor, MakeUp(input.name, tensor, random));
    inputs.made_up.push_back(input.name);
  }
  return inputs;
}

}  // namespace ridgeline::cli
