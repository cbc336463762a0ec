#include "base/written_pages.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <string>
#include <utility>

#include "base/fork_depth.h"
#include "base/fork_safe_mutex.h"

namespace ridgeline::written_pages {
namespace {

// From the headers of Linux 6.7, which Debian 12 lacks.
struct ScanRequest {
  uint64_t size, flags, start, end, walk_end, vector, vector_length, max_pages;
  uint64_t category_inverted, category_mask, category_any_of_mask, return_mask;
};
constexpr auto kScan = _IOWR('f', 16, ScanRequest);
constexpr uint64_t kRequireTracked = 2;
constexpr uint64_t kWritten = 2;
constexpr uint64_t kProtectUnpopulated = 1 << 13;
constexpr uint64_t kProtectAsynchronously = 1 << 15;

struct Files {
  int faults = -1;
  int pagemap = -1;
  int fork_depth = -1;
};

// Those of a parent stand for the parent's memory.
Files OwnFiles() {
  static ForkSafeMutex mutex;
  static Files files;
  const std::lock_guard lock(mutex);
  if (files.fork_depth == ForkDepth()) return files;
  files = {static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY)),
           open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC), ForkDepth()};
  uffdio_api api{UFFD_API, kProtectAsynchronously | kProtectUnpopulated};
  if (ioctl(files.faults, UFFDIO_API, &api) != 0) close(std::exchange(files.faults, -1));
  return files;
}

std::atomic<uint64_t>& Resets() {
  static std::atomic<uint64_t> count = 0;
  return count;
}

}  // namespace

Bytes Within(Bytes bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t before = -reinterpret_cast<uintptr_t>(bytes.data()) % page;
  return before >= bytes.size() ? bytes.first(0)
                                : bytes.subspan(before, (bytes.size() - before) / page * page);
}

std::vector<Bytes> SharedMappings() {
  std::vector<Bytes> shared;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    void* begin = nullptr;
    void* end = nullptr;
    char sharing = 0;
    if (std::sscanf(line.c_str(), "%p-%p %*3c%c", &begin, &end, &sharing) == 3 && sharing == 's') {
      shared.emplace_back(static_cast<std::byte*>(begin), static_cast<std::byte*>(end));
    }
  }
  return shared;
}

bool Reset(Bytes pages) {
  const int faults = OwnFiles().faults;
  const uffdio_range range{reinterpret_cast<uintptr_t>(pages.data()), pages.size()};
  uffdio_register registration{range, UFFDIO_REGISTER_MODE_WP};
  uffdio_writeprotect protection{range, UFFDIO_WRITEPROTECT_MODE_WP};
  if (faults < 0) return false;
  ++Resets();
  return ioctl(faults, UFFDIO_REGISTER, &registration) == 0 &&
         ioctl(faults, UFFDIO_WRITEPROTECT, &protection) == 0;
}

bool AreUnwritten(Bytes pages) {
  const auto start = reinterpret_cast<uintptr_t>(pages.data());
  uint64_t found[3];
  ScanRequest request{.size = sizeof(ScanRequest),
                      .flags = kRequireTracked,
                      .start = start,
                      .end = start + pages.size(),
                      .vector = reinterpret_cast<uintptr_t>(found),
                      .vector_length = 1,
                      .category_mask = kWritten,
                      .return_mask = kWritten};
  return ioctl(OwnFiles().pagemap, kScan, &request) == 0;
}

uint64_t ResetCount() { return Resets(); }

}  // namespace ridgeline::written_pages
