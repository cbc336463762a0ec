#include "formats/output_file.h"

#include "base/check.h"
#include "formats/key.h"

namespace ridgeline {

void RequireReplaceable(const std::filesystem::path& output, const Model& model) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(output, missing)) return;
  RIDGELINE_REQUIRE(!IsKeyFile(MappedFile(output).bytes()), "{} is a key, and is never replaced",
                    output.string());
  for (const auto& file : model.files) {
    RIDGELINE_REQUIRE(!std::filesystem::equivalent(output, file->path(), missing),
                      "{} is a file of the model itself; write to another", output.string());
  }
}

}  // namespace ridgeline
