// The grammar of the commands that write models and keys.
#include "commands.h"
#include "grammar.h"

namespace ridgeline::cli {
namespace {

void AddOutputFile(CLI::App& command, Arguments& arguments, const std::string& help) {
  command.add_option("-o,--output", arguments.output_file, help)->type_name("FILE")->required();
  command.add_flag("--json", arguments.json, "Report in JSON");
}

void AddSource(CLI::App& command, Arguments& arguments) {
  AddSourceOptions(command, arguments.model, "Opens an encrypted model, and encrypts the result");
  command.get_option("model")->required();
}

// A wrong word is wrong usage.
void AddWord(CLI::App& command, const std::string& name, const std::string& words,
             const std::string& help, const std::function<void(const std::string&)>& store) {
  const auto checked = [=](const std::string& word) {
    try {
      store(word);
    } catch (const Error& error) {
      throw CLI::ValidationError(name, error.what());
    }
  };
  command.add_option_function<std::string>(name, checked, help)->type_name(words);
}

void AddWidthOptions(CLI::App& command, QuantizeOptions& options) {
  AddWord(command, "--bits", "8|16|mixed", "Default: 8",
          [&](const std::string& word) { options.SetBits(word); });
  command.add_option("--target-snr", options.target_snr, "What mixed bits must reach")
      ->type_name("DB");
  command.add_option("--weight-bits", options.weight_bits, "Default: as --bits")
      ->check(CLI::IsMember({4, 8, 16}));
  AddAssignments(command, "--layer", "PATTERN=float|8|16|w4a8|w8a16|...",
                 "Other widths for the layers whose names match; repeat",
                 [&](const std::string& text, size_t equals) {
                   try {
                     options.overrides.push_back(
                         LayerOverride::Parse(text.substr(0, equals), text.substr(equals + 1)));
                     return true;
                   } catch (const Error&) {
                     return false;
                   }
                 });
  command.add_flag("--power-of-two", options.power_of_two,
                   "No scales, so that rescaling is a shift");
}

void AddQuantize(CLI::App& app, Arguments& arguments, Report& report) {
  CLI::App* command =
      app.add_subcommand("quantize", "Calibrate a model, and write it in fixed point");
  QuantizeOptions& options = arguments.quantize;
  AddSource(*command, arguments);
  AddOutputFile(*command, arguments, "The quantised model");
  AddDataOptions(*command, arguments)->required();
  AddShapeOptions(*command, arguments.inputs);
  AddLayoutOption(*command, arguments.inputs);
  AddWidthOptions(*command, options);
  AddWord(*command, "--range", "min-max|percentile|least-error",
          "How 8-bit ranges are chosen. Default: min-max",
          [&](const std::string& word) { options.SetRange(word); });
  command->add_option("--percentile", options.percentile, "Implies that range. Default: 99.99");
  command->add_flag("!--no-equalize", options.equalize, "One scale for all of a tensor's channels");
  command->add_flag("!--no-bias-correction", options.correct_bias, "Leave the biases as they are");
  AddWord(*command, "--format", "ridge|onnx", "A bundle, or a QDQ model. Default: by the extension",
          [&](const std::string& word) { options.SetFormat(word); });
  command->add_option("--html", arguments.html_file, "Also write the report as a page")
      ->type_name("FILE");
  AddThreads(*command, arguments.model);
  command->callback([&, command] {
    if (options.mixed != options.target_snr.has_value()) {
      throw CLI::ValidationError("--bits mixed and --target-snr go together");
    }
    if (command->count("--format") == 0) options.SetFormatFor(arguments.output_file);
    report = Quantize(arguments);
  });
}

}  // namespace

void AddWritingCommands(CLI::App& app, Arguments& arguments, Report& report) {
  AddQuantize(app, arguments, report);

  CLI::App* pack =
      app.add_subcommand("pack", "Write a model as one checked, perhaps encrypted file");
  AddSource(*pack, arguments);
  AddOutputFile(*pack, arguments, "The bundle");
  pack->callback([&] {
    report = WrittenReport{arguments.output_file,
                           PackModel(arguments.model.Source(), arguments.output_file)};
  });

  CLI::App* hls =
      app.add_subcommand("export-hls", "Write a fixed-point model as a Vitis HLS project");
  AddSourceOptions(*hls, arguments.model, "The key of an encrypted bundle");
  hls->get_option("model")->required();
  hls->add_option("-o,--output", arguments.output_directory, "The project's folder")
      ->type_name("DIR")
      ->required();
  hls->add_option("--part", arguments.part, "u200, u250, zcu102 or zcu104. Default: u200");
  AddShapeOptions(*hls, arguments.inputs);
  hls->add_flag("--json", arguments.json, "Report in JSON");
  hls->callback([&] { report = ExportHls(arguments); });

  CLI::App* keygen = app.add_subcommand("keygen", "Write a new key for encrypted bundles");
  AddOutputFile(*keygen, arguments, "The key file, which must not exist");
  keygen->callback([&] {
    GenerateKeyFile(arguments.output_file);
    report = WrittenReport{arguments.output_file};
  });
}

}  // namespace ridgeline::cli
