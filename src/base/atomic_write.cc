#include "base/atomic_write.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <random>
#include <system_error>

#include "base/check.h"

namespace ridgeline {

void WriteAtomically(const std::filesystem::path& path,
                     std::initializer_list<std::span<const std::byte>> parts, FileKind kind) {
  const bool secret = kind == FileKind::kSecret;
  struct stat earlier = {};
  const bool replaces = !secret && stat(path.c_str(), &earlier) == 0;
  RIDGELINE_REQUIRE(!replaces || S_ISREG(earlier.st_mode),
                    "cannot write {}: it is not a regular file", path.string());
  char resolved[PATH_MAX];
  const std::filesystem::path target =
      replaces && realpath(path.c_str(), resolved) != nullptr ? resolved : path;
  // In the same folder, because a rename cannot cross file systems.
  const std::filesystem::path temporary =
      target.parent_path() / fmt::format(".{}-{:x}.tmp", getpid(), std::random_device()());
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                              secret || replaces ? 0600 : 0666);
  const std::unique_ptr<std::FILE, decltype(close)> file(descriptor < 0 ? nullptr
                                                                        : fdopen(descriptor, "wb"));
  bool good = file != nullptr;
  if (good && replaces) fchmod(descriptor, earlier.st_mode & 0777);  // Not all file systems can.
  for (const std::span<const std::byte> part : parts) {
    if (part.empty()) continue;
    good = good && std::fwrite(part.data(), part.size(), 1, file.get()) == 1;
  }
  if (good && std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0 &&
      renameat2(AT_FDCWD, temporary.c_str(), AT_FDCWD, target.c_str(),
                secret ? RENAME_NOREPLACE : 0) == 0) {
    return;
  }
  const std::string reason = std::generic_category().message(errno);
  if (file) std::remove(temporary.c_str());
  ThrowInvalid("cannot write {}: {}", path.string(), reason);
}

}  // namespace ridgeline
