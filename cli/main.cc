// The commands that read a model, and the exit status.
#include <fmt/core.h>

#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <new>

#include "commands.h"
#include "grammar.h"

namespace ridgeline::cli {
namespace {

enum ExitStatus { kDone = 0, kFailed = 1, kWrongUsage = 2 };

CLI::App* AddRun(CLI::App& app, Arguments& arguments, Report& report) {
  CLI::App* run = app.add_subcommand("run", "Run a model on tensor files, or on a run config");
  AddModelOptions(*run, arguments.model);
  AddTensorOptions(*run, arguments);
  AddShapeOptions(*run, arguments.inputs);
  run->add_flag("--all-layers", arguments.all_layers, "Every tensor that the model computes")
      ->excludes("--output");
  run->add_flag("--integers", arguments.integers, "Of those, only a quantised model's raw integers")
      ->needs("--all-layers");
  CLI::Option* directory = run->add_option("-o,--output-dir", arguments.output_directory,
                                           "Gets one file a result. Default: show the first values")
                               ->type_name("DIR");
  run->add_option("--format", arguments.output_format, "Of those files. Default: npy")
      ->transform(CLI::IsMember({"npy", "pb", "bin", "txt"}, CLI::ignore_case))
      ->needs(directory);
  run->callback([&] {
    RequireModel(arguments);
    report = Run(arguments);
  });
  return run;
}

CLI::App* AddInspect(CLI::App& app, Arguments& arguments, Report& report) {
  CLI::App* inspect = app.add_subcommand(
      "inspect", "Show a model's inputs, outputs, operators and tensors; with --device, placement");
  CLI::Option* device = AddModelOptions(*inspect, arguments.model);
  inspect->get_option("model")->required();
  CLI::Option* build =
      inspect->add_flag("--build-config", arguments.build_config,
                        "Instead, list for CMake what a small build needs for the models");
  inspect->add_option("more", arguments.more_models, "More models")
      ->type_name("FILE")
      ->needs(build);
  for (const char* flag : {"--no-optimize", "--strict", "-d"})
    inspect->get_option(flag)->needs(device);
  inspect->callback([&, inspect, device] {
    arguments.placement = device->count() + inspect->count("--precision") > 0;
    report = arguments.build_config ? Report(InspectForBuild(arguments)) : Inspect(arguments);
  });
  return inspect;
}

void AddProfile(CLI::App& app, Arguments& arguments, Report& report) {
  CLI::App* profile = app.add_subcommand("profile", "Show each step of a model against its roof");
  AddModelOptions(*profile, arguments.model);
  AddTensorOptions(*profile, arguments);
  AddShapeOptions(*profile, arguments.inputs);
  profile->add_option("--seconds", arguments.seconds, "How long. Default: 2")
      ->check(CLI::Range(0.0, 3600.0).description(""));
  profile->add_option("--rows", arguments.rows, "The most steps in the table. Default: 25")
      ->check(CLI::Range(0, 100'000'000).description(""));
  profile->add_option("--trace", arguments.trace_file, "Write a trace for Perfetto")
      ->type_name("FILE");
  profile->add_option("--html", arguments.html_file, "Write a page with the roofline chart")
      ->type_name("FILE");
  profile->add_flag("--json", arguments.json, "Report in JSON");
  profile->callback([&] {
    RequireModel(arguments);
    report = RunProfile(arguments);
  });
}

void AddBaselineOptions(CLI::App& command, BaselineArguments& baseline) {
  command.add_option("baseline", baseline.path, "Another model, to measure the first against")
      ->type_name("FILE");
  command.add_option("--against-device", baseline.device, "The baseline's. Default: --device")
      ->type_name("CHAIN");
  AddPrecision(command, "--against-precision", baseline.precision, "The baseline's. Default: f32");
  command.add_flag("--against-no-optimize", baseline.no_optimize,
                   "Fold and fuse nothing in the baseline");
}

CLI::App* AddCompare(CLI::App& app, Arguments& arguments, Report& report) {
  CLI::App* compare = app.add_subcommand(
      "compare", "Show each layer's SNR between two precisions, devices or models");
  AddModelOptions(*compare, arguments.model);
  AddBaselineOptions(*compare, arguments.baseline);
  AddTensorOptions(*compare, arguments);
  AddShapeOptions(*compare, arguments.inputs);
  AddDataOptions(*compare, arguments);
  compare->add_option("--min-snr", arguments.min_snr, "Fail if an output is under this")
      ->type_name("DB");
  compare->callback([&] {
    RequireModel(arguments);
    if (arguments.min_snr && std::isnan(*arguments.min_snr)) {
      throw CLI::ValidationError("--min-snr", "expected a number");
    }
    if (!HasTwoSides(arguments)) {
      throw CLI::ValidationError(
          "both sides are the same; give --precision i16, --against-device or a second model");
    }
    report = Compare(arguments);
  });
  return compare;
}

CLI::App* AddPeak(CLI::App& app, Arguments& arguments, Report& report) {
  PeakOptions& options = arguments.peak;
  CLI::App* peak = app.add_subcommand("peak", "Measure how fast this processor and its memory go");
  peak->add_option("--core", options.core, "The core to measure. Default: the one it starts on");
  peak->add_option("--mix", options.mixes, "Time only this loop of instructions; repeat for each")
      ->type_name("fma:2,add:2,load:1")
      ->allow_extra_args(false);
  peak->add_flag("--pairs", options.pairs, "Find which instructions issue together, and the units");
  peak->add_option("--seconds", options.seconds, "The most time to spend on samples. Default: 8");
  peak->add_option("-t,--device", arguments.device, "An OpenCL or CUDA device to measure instead")
      ->type_name("NAME");
  peak->callback([&] {
    report = arguments.device.value_or("cpu") == "cpu"
                 ? Report(MeasurePeak(options))
                 : MeasureDevicePeak(*arguments.device, options);
  });
  return peak;
}

CLI::App* AddVerify(CLI::App& app, Arguments& arguments, Report& report) {
  CLI::App* verify = app.add_subcommand(
      "verify", "Check models against expected results, or a device against the reference");
  CLI::Option* cases =
      verify->add_option("cases", arguments.cases, "A JSON list of cases")->type_name("FILE");
  verify->add_option("-t,--device", arguments.device, "Run Ridgeline's own cases on this device")
      ->type_name("NAME")
      ->excludes(cases);
  AddPrecision(*verify, "--precision", arguments.cases_precision, "Default: each case's own");
  verify->callback([&] {
    if (arguments.cases.empty() && !arguments.device) throw CLI::RequiredError("cases or --device");
    report = Verify(arguments);
  });
  return verify;
}

CLI::App* AddBench(CLI::App& app, Arguments& arguments, Report& report) {
  CLI::App* bench = app.add_subcommand("bench", "Time a model, making up the inputs not given");
  AddModelOptions(*bench, arguments.model);
  AddTensorOptions(*bench, arguments);
  AddShapeOptions(*bench, arguments.inputs);
  CLI::Option* seconds = bench->add_option("--seconds", arguments.seconds, "How long. Default: 2")
                             ->check(CLI::Range(0.0, 86'400.0).description(""));
  bench->add_option("--runs", arguments.runs, "Time exactly this many runs")
      ->check(CLI::Range(1, 100'000'000).description(""))
      ->excludes(seconds);
  bench->callback([&] {
    RequireModel(arguments);
    report = Bench(arguments);
  });
  return bench;
}

void AddCommands(CLI::App& app, Arguments& arguments, Report& report) {
  CLI::App* run = AddRun(app, arguments, report);
  CLI::App* inspect = AddInspect(app, arguments, report);
  CLI::App* bench = AddBench(app, arguments, report);
  AddProfile(app, arguments, report);
  CLI::App* compare = AddCompare(app, arguments, report);

  AddWritingCommands(app, arguments, report);
  AddServe(app, arguments, report);

  CLI::App* verify = AddVerify(app, arguments, report);
  CLI::App* peak = AddPeak(app, arguments, report);

  CLI::App* devices = app.add_subcommand("devices", "List the devices, and why any is missing");
  devices->callback([&] { report = DevicesReport{ListDevices()}; });

  for (CLI::App* command : {run, inspect, bench, compare, verify, peak, devices}) {
    command->add_flag("--json", arguments.json, "Report in JSON");
  }
}

ExitStatus Fail(ExitStatus status, std::string_view message) {
  std::fputs(fmt::format("ridgeline: {}\n", Printable(message)).c_str(), stderr);
  return status;
}

ExitStatus StatusOf(const Report& report) {
  if (const auto* verified = std::get_if<VerifyReport>(&report)) {
    return verified->Failures() > 0 ? kFailed : kDone;
  }
  const auto* compared = std::get_if<CompareReport>(&report);
  return compared != nullptr && !compared->Passed() ? kFailed : kDone;
}

ExitStatus Execute(int argc, char** argv) {
  CLI::App app("Runs ONNX neural networks.", "ridgeline");
  app.set_version_flag("--version", "ridgeline " RIDGELINE_VERSION);
  app.require_subcommand(0, 1);  // Without a minimum, a mistyped command is reported by name.
  Arguments arguments;
  Report report;
  AddCommands(app, arguments, report);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kDone;
  } catch (const CLI::ParseError& error) {
    return Fail(kWrongUsage, fmt::format("{} (see --help)", error.what()));
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kWrongUsage;
  }
  const std::string text = arguments.json ? ToJson(report) : ToText(report);
  if (std::fputs(text.c_str(), stdout) == EOF || std::fflush(stdout) == EOF) {
    return Fail(kFailed, fmt::format("cannot write the report: {}", std::strerror(errno)));
  }
  return StatusOf(report);
}

}  // namespace
}  // namespace ridgeline::cli

int main(int argc, char** argv) {
  namespace cli = ridgeline::cli;
  std::signal(SIGXFSZ, SIG_IGN);  // Then the write fails, and says why.
  try {
    return cli::Execute(argc, argv);
  } catch (const std::bad_alloc&) {
    return cli::Fail(cli::kFailed, "out of memory");
  } catch (const std::exception& error) {
    return cli::Fail(cli::kFailed, error.what());
  }
}
