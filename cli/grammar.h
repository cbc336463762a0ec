// The options that several commands share.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <string>

#include "arguments.h"
#include "reports.h"

namespace ridgeline::cli {

// An option that may be given many times, with one NAME=VALUE each. `store` says if it is valid.
void AddAssignments(CLI::App& command, const std::string& name, const std::string& form,
                    const std::string& help,
                    const std::function<bool(const std::string& text, size_t last_equals)>& store);

template <class Text>
void AddPrecision(CLI::App& command, const std::string& name, Text& precision,
                  const std::string& help) {
  command.add_option(name, precision, help)->check(CLI::IsMember({"f32", "i16", "tf32", "f16"}));
}

// The model's file, its external data and its key.
void AddSourceOptions(CLI::App& command, ModelArguments& model, const std::string& key_help);
// Returns --device.
CLI::Option* AddModelOptions(CLI::App& command, ModelArguments& model);
void AddTensorOptions(CLI::App& command, Arguments& arguments);
void RequireModel(const Arguments& arguments);
void AddThreads(CLI::App& command, ModelArguments& model);
void AddShapeOptions(CLI::App& command, InputArguments& inputs);
void AddLayoutOption(CLI::App& command, InputArguments& inputs);
// Returns --data.
CLI::Option* AddDataOptions(CLI::App& command, Arguments& arguments);

// quantize, pack, export-hls and keygen.
void AddWritingCommands(CLI::App& app, Arguments& arguments, Report& report);

void AddServe(CLI::App& app, Arguments& arguments, Report& report);

}  // namespace ridgeline::cli
