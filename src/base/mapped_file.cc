#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>

#include "base/check.h"

namespace ridgeline {
namespace {

// In unsigned arithmetic, since any time may be set on a file.
int64_t ModifiedNanoseconds(const struct stat& status) {
  return static_cast<int64_t>(static_cast<uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 +
                              status.st_mtim.tv_nsec);
}

void* Address(std::span<const std::byte> bytes) { return const_cast<std::byte*>(bytes.data()); }

}  // namespace

MappedFile::MappedFile(std::filesystem::path path) : path_(std::move(path)) {
  const auto require_success = [&](bool success) {
    const std::error_code error(errno, std::generic_category());
    RIDGELINE_REQUIRE(success, "cannot read '{}': {}", path_.string(), error.message());
  };
  RIDGELINE_REQUIRE(path_.native().find('\0') == std::string::npos,
                    "cannot read '{}': the name has a null character", path_.string());
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  const int descriptor = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  require_success(descriptor >= 0);
  const auto close_file = [](const int* file) { close(*file); };
  const std::unique_ptr<const int, decltype(close_file)> closer(&descriptor);

  struct stat status = {};
  require_success(fstat(descriptor, &status) == 0);
  RIDGELINE_REQUIRE(S_ISREG(status.st_mode), "cannot read '{}': it is {}", path_.string(),
                    S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
  device_ = status.st_dev;
  inode_ = status.st_ino;
  modified_ns_ = ModifiedNanoseconds(status);
  path_ = std::filesystem::absolute(path_);  // The working directory may change.

  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return;
  const void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  require_success(address != MAP_FAILED);
  bytes_ = {static_cast<const std::byte*>(address), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(Address(bytes_), bytes_.size());
}

void MappedFile::RequireUnchanged() const {
  struct stat status = {};
  if (stat(path_.c_str(), &status) != 0 || status.st_dev != device_ || status.st_ino != inode_) {
    return;
  }
  RIDGELINE_REQUIRE(
      std::cmp_equal(status.st_size, bytes_.size()) && ModifiedNanoseconds(status) == modified_ns_,
      "'{}' has changed since it was loaded; load the model again", path_.string());
}

void MappedFile::RequireStillThere() const {
  const MappedFile now(path_);
  RIDGELINE_REQUIRE(now.device_ == device_ && now.inode_ == inode_,
                    "'{}' has been replaced since the model was loaded", path_.string());
  RequireUnchanged();
}

void MappedFile::ReleasePages() const {
  if (!bytes_.empty()) madvise(Address(bytes_), bytes_.size(), MADV_DONTNEED);
}

}  // namespace ridgeline
