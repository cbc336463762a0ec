// A folder of samples.
#include <algorithm>
#include <system_error>

#include "base/check.h"
#include "base/letter_case.h"
#include "formats/npz.h"
#include "ridgeline/run_files.h"

namespace ridgeline {
namespace {

namespace fs = std::filesystem;

// In the order of their names, without the hidden ones.
std::vector<fs::directory_entry> EntriesOf(const fs::path& directory) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator next(directory, error); !error && next != end(next);
       next.increment(error)) {
    if (!next->path().filename().string().starts_with('.')) entries.push_back(*next);
  }
  RIDGELINE_REQUIRE(!error, "cannot list '{}': {}", directory.string(), error.message());
  RIDGELINE_REQUIRE(!entries.empty(), "the folder '{}' is empty", directory.string());
  std::sort(entries.begin(), entries.end());
  return entries;
}

TensorFiles FilesByStem(const fs::path& directory) {
  TensorFiles files;
  for (const fs::path& path : EntriesOf(directory)) {
    const std::string name = path.stem().string();
    const bool is_new = files.emplace(name, path).second;
    RIDGELINE_REQUIRE(is_new, "'{}' has two files for input '{}'", directory.string(), name);
  }
  return files;
}

}  // namespace

std::vector<Sample> ListSamples(const fs::path& directory, const std::string& input, Notes* notes) {
  std::vector<Sample> samples;
  for (const fs::directory_entry& entry : EntriesOf(directory)) {
    const fs::path& path = entry.path();
    std::error_code unreadable;  // Reading it as a file then says why.
    if (entry.is_directory(unreadable)) {
      samples.push_back({path, FilesByStem(path)});
    } else if (LowerCase(path.extension().string()) == ".json") {
      samples.push_back({path, ReadRunConfig(path, notes).inputs});
    } else if (LowerCase(path.extension().string()) == ".npz") {
      samples.push_back({path});
      for (const std::string& name : ListNpz(path)) samples.back().inputs.emplace(name, path);
    } else {
      RIDGELINE_REQUIRE(!input.empty(), "the model has no input left for '{}'", path.string());
      samples.push_back({path, {{input, path}}});
    }
  }
  return samples;
}

}  // namespace ridgeline
