#include "ridgeline/build_config.h"

#include <fmt/format.h>

#include <cctype>

#include "base/build_parts.h"

namespace ridgeline {

BuildConfig FindBuildConfig(std::span<const Inferencer::Builder> models) {
  const NeededParts needed;
  for (const char* type : {"bool", "float32", "int64"}) RequireBuilt(BuildPart::kType, type);
  // What other threads need would not be collected.
  for (Inferencer::Builder model : models) model.WithThreads(1).Build();
  BuildConfig config;
  for (size_t i = 0; i < needed.names.size(); ++i) {
    config.parts[std::string(kBuildPartNames[i]) + (kBuildPartNames[i].ends_with('s') ? "es" : "s")]
        .assign(needed.names[i].begin(), needed.names[i].end());
  }
  return config;
}

std::string ToText(const BuildConfig& config) {
  std::string text = "# For cmake -DRIDGELINE_BUILD_CONFIG=FILE.\n";
  for (const auto& [part, names] : config.parts) {
    std::string variable = part;
    for (char& letter : variable) letter = static_cast<char>(std::toupper(letter));
    text += fmt::format("set(RIDGELINE_{} {})\n", variable,
                        names.empty() ? "\"\"" : fmt::format("{}", fmt::join(names, " ")));
  }
  return text +
         "# Faster, but larger:\n# set(RIDGELINE_SPEEDUPS bands cast_loops integer_loops "
         "paired_products "
         "thin_conv winograd)\n";
}

}  // namespace ridgeline
