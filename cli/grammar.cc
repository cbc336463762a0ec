#include "grammar.h"

#include <fmt/core.h>

namespace ridgeline::cli {
namespace {

void AddInput(const std::string& text, InputArguments& inputs) {
  if (CLI::detail::to_lower(text).ends_with(".json") &&
      (text.find('=') == std::string::npos || std::filesystem::exists(text))) {
    if (!inputs.config.empty()) throw CLI::ValidationError("--input", "give only one config");
    inputs.config = text;
  } else if (text.find('=') != std::string::npos) {
    inputs.files.push_back(text);
  } else {
    throw CLI::ValidationError("--input",
                               fmt::format("expected NAME=FILE or CONFIG.json, not '{}'", text));
  }
}

}  // namespace

void AddAssignments(CLI::App& command, const std::string& name, const std::string& form,
                    const std::string& help,
                    const std::function<bool(const std::string& text, size_t last_equals)>& store) {
  const auto store_all = [=](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const size_t equals = text.rfind('=');
      if (equals == std::string::npos || !store(text, equals)) {
        throw CLI::ValidationError(name, fmt::format("expected {}, not '{}'", form, text));
      }
    }
  };
  command.add_option_function<std::vector<std::string>>(name, store_all, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

void AddSourceOptions(CLI::App& command, ModelArguments& model, const std::string& key_help) {
  command.add_option("model", model.path, "An ONNX file or a bundle")->type_name("FILE");
  command
      .add_option("--external-data-dir", model.external_data_dir,
                  "The folder of external weights. Default: the model's")
      ->type_name("DIR");
  command.add_option("--key-file", model.key_file, key_help + ". Default: RIDGELINE_KEY_FILE")
      ->type_name("FILE");
}

void AddThreads(CLI::App& command, ModelArguments& model) {
  command
      .add_option("--threads", model.threads, "Default: RIDGELINE_THREADS, else the usable cores")
      ->check(CLI::Range(1, 1024).description(""));
}

void AddShapeOptions(CLI::App& command, InputArguments& inputs) {
  AddAssignments(command, "--dim", "AXIS=SIZE", "The size of a dynamic axis",
                 [&](const std::string& text, size_t equals) {
                   const std::optional<Shape> sizes = ParseShape(text.substr(equals + 1));
                   if (!sizes || sizes->size() != 1) return false;
                   inputs.dims[text.substr(0, equals)] = sizes->front();
                   return true;
                 });
  AddAssignments(command, "--shape", "NAME=1x3x224x224",
                 "The shape of a text, raw or made-up input",
                 [&](const std::string& text, size_t equals) {
                   const std::optional<Shape> shape = ParseShape(text.substr(equals + 1));
                   if (shape) inputs.shapes[text.substr(0, equals)] = *shape;
                   return shape.has_value();
                 });
}

void AddLayoutOption(CLI::App& command, InputArguments& inputs) {
  const auto set_layout = [&](const std::string& name) {
    try {
      inputs.layout = ParseFileLayout(name);
    } catch (const Error& error) {
      throw CLI::ValidationError("--layout", error.what());
    }
  };
  command
      .add_option_function<std::string>("--layout", set_layout,
                                        "The order of text and raw inputs. Default: the model's")
      ->type_name("hwc|model");
}

CLI::Option* AddDataOptions(CLI::App& command, Arguments& arguments) {
  command.add_option("--samples", arguments.samples, "How many. Default: all of --data, else 1")
      ->check(CLI::Range(1, 1'000'000).description(""));
  return command
      .add_option("--data", arguments.data, "Samples: .npz or tensor files, run configs or folders")
      ->type_name("DIR");
}

CLI::Option* AddModelOptions(CLI::App& command, ModelArguments& model) {
  AddSourceOptions(command, model, "The key of an encrypted bundle");
  CLI::Option* device =
      command
          .add_option("-t,--device", model.device, "A device, or a comma-separated priority list")
          ->type_name("CHAIN");
  command.add_option("-d,--device-index", model.device_index, "Which one of that kind. Default: 0")
      ->check(CLI::Range(0, 1024).description(""));
  AddPrecision(command, "--precision", model.precision,
               "With i16, products may run in 16-bit block fixed point. tf32 and f16 are for CUDA. "
               "Default: f32");
  AddThreads(command, model);
  command.add_flag("--no-optimize", model.no_optimize, "Fold and fuse nothing");
  command.add_flag("--strict", model.strict, "Fail if the first device declines a node");
  command.add_flag("-e,--encrypted", model.encrypted, "Refuse a model that is not encrypted");
  return device;
}

void RequireModel(const Arguments& arguments) {
  if (arguments.model.path.empty() && arguments.inputs.config.empty()) {
    throw CLI::RequiredError("a model or -i CONFIG.json");
  }
}

void AddTensorOptions(CLI::App& command, Arguments& arguments) {
  const auto add_inputs = [&](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) AddInput(text, arguments.inputs);
  };
  command
      .add_option_function<std::vector<std::string>>(
          "-i,--input", add_inputs, "An input (.npy, .pb, .bin or text), or a run config; repeat")
      ->type_name("NAME=FILE|CONFIG.json")
      ->allow_extra_args(false);
  AddLayoutOption(command, arguments.inputs);
  command
      .add_option("--output", arguments.outputs,
                  "Any tensor of the model; repeat for each. Default: the model's outputs")
      ->type_name("NAME")
      ->allow_extra_args(false);
}

}  // namespace ridgeline::cli
