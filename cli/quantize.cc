#include "ridgeline/quantize.h"

#include <fmt/core.h>
#include <unistd.h>

#include "commands.h"
#include "inputs.h"

namespace ridgeline::cli {
namespace {

// One line of a terminal, which is cleared at the end. A log gets nothing.
class ProgressLine {
 public:
  ~ProgressLine() { Print(""); }

  static void Show(std::string_view stage, int64_t done, int64_t total) {
    Print(ProgressBar(stage, done, total));
  }

 private:
  static void Print(const std::string& text) {
    if (isatty(STDERR_FILENO) != 0) std::fputs(("\r\33[K" + text).c_str(), stderr);
  }
};

// Before the work, so that none of it is lost.
void RequireFolderOf(const std::filesystem::path& file) {
  const std::filesystem::path folder = file.has_parent_path() ? file.parent_path() : ".";
  if (std::filesystem::is_directory(folder)) return;
  throw InvalidError(Printable(
      fmt::format("cannot write {}: there is no folder {}", file.string(), folder.string())));
}

}  // namespace

QuantizeReport Quantize(const Arguments& arguments) {
  RequireFolderOf(arguments.output_file);
  if (arguments.html_file) {
    RequireFolderOf(*arguments.html_file);
    if (std::filesystem::weakly_canonical(*arguments.html_file) ==
        std::filesystem::weakly_canonical(arguments.output_file)) {
      throw InvalidError("--html and --output name the same file");
    }
  }
  QuantizeOptions options = arguments.quantize;
  options.threads = arguments.model.threads;
  options.progress = ProgressLine::Show;
  Quantizer quantizer(arguments.model.Source(), std::move(options));
  const std::vector<Sample> samples = ChooseSamples(arguments, quantizer.Info(), {});
  const ProgressLine line;
  for (size_t index = 0; index < samples.size(); ++index) {
    ProgressLine::Show("calibrating", static_cast<int64_t>(index), std::ssize(samples));
    try {
      quantizer.Add(
          ReadFiles(quantizer.Info(), arguments.inputs, {.inputs = samples[index].inputs}).tensors);
    } catch (const Error& error) {
      throw Error(fmt::format("sample '{}': {}", samples[index].path.string(), error.what()));
    }
  }
  QuantizeReport report = quantizer.Write(arguments.output_file);
  if (arguments.html_file) WriteHtml(report, *arguments.html_file);
  return report;
}

}  // namespace ridgeline::cli
