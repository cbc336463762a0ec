#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace ridgeline::gpu {

// The place of one compiled program on disk, with its source beside it. The cache only saves time,
// so a file that is damaged, or cannot be written, counts as absent.
class ProgramFile {
 public:
  ProgramFile(const std::string& compiler, const std::string& source);

  std::optional<std::string> Read() const;
  void Write(const std::string& binary) const;

 private:
  const std::string& source_;
  std::filesystem::path stem_;  // Empty if there is no cache.
};

}  // namespace ridgeline::gpu
