#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

namespace ridgeline {

// A regular file, mapped read-only. Its pages follow the file if someone rewrites it in place, so
// nothing that runs later may point into it without calling RequireUnchanged first.
class MappedFile {
 public:
  // Throws an InvalidError that names the path and the system's reason.
  explicit MappedFile(std::filesystem::path path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  const std::filesystem::path& path() const { return path_; }
  std::span<const std::byte> bytes() const { return bytes_; }

  // Throws an InvalidError if the size or modification time is not what it was at first. A
  // file that was deleted, or replaced by another, is unchanged.
  void RequireUnchanged() const;

  // The same, but it must also still be the file at its path.
  void RequireStillThere() const;

  // Takes the pages read so far out of resident memory. They are read again when touched.
  void ReleasePages() const;

 private:
  // No descriptor stays open, since a model may have a file for each of thousands of weights.
  std::filesystem::path path_;
  uint64_t device_ = 0;
  uint64_t inode_ = 0;
  int64_t modified_ns_ = 0;
  std::span<const std::byte> bytes_;
};

}  // namespace ridgeline
