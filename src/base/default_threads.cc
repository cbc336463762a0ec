#include "base/default_threads.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

#include "base/check.h"
#include "base/split.h"
#include "base/system_file.h"
#include "base/thread_pool.h"
#include "base/topology.h"

namespace ridgeline {
namespace {

int ParseThreads(std::string_view text) {
  int threads = 0;
  const char* end = text.data() + text.size();
  const bool parsed = std::from_chars(text.data(), end, threads).ptr == end;
  RIDGELINE_REQUIRE(parsed && threads >= 1 && threads <= ThreadPool::kMaxThreads,
                    "RIDGELINE_THREADS must be a number from 1 to {}, not '{}'",
                    ThreadPool::kMaxThreads, text);
  return threads;
}

// Hardware threads that share a core count once: they share its arithmetic units too.
int PhysicalCores() {
  return std::clamp(static_cast<int>(UsableCores().size()), 1, ThreadPool::kMaxThreads);
}

// A group without a limit holds "max" (version 2) or -1 (version 1).
std::optional<int> GroupQuota(const std::filesystem::path& group) {
  std::string both = ReadSystemFile(group / "cpu.max");
  if (both.empty()) {
    both = ReadSystemFile(group / "cpu.cfs_quota_us") + ' ' +
           ReadSystemFile(group / "cpu.cfs_period_us");
  }
  const int64_t quota = LeadingNumber(both).value_or(0);
  const int64_t period = LeadingNumber(Split(both, ' ').back()).value_or(0);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::clamp<int64_t>(quota / period, 1, ThreadPool::kMaxThreads));
}

}  // namespace

std::optional<int> CpuQuota(const std::filesystem::path& root) {
  std::optional<int> tightest;
  const std::string groups = ReadSystemFile(root / "proc/self/cgroup");
  // Each line is "number:controllers:path", with no controllers in version 2.
  for (const std::string_view line : Split(groups, '\n')) {
    const std::vector<std::string_view> fields = Split(line, ':');
    if (fields.size() < 3) continue;
    const std::string controllers(fields[1]);
    const std::string_view path = line.substr(fields[2].data() - line.data());
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    const std::filesystem::path mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      const std::optional<int> quota = GroupQuota(mount / group);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      if (group.empty()) break;
    }
  }
  return tightest;
}

int DefaultThreads() {
  const char* setting = std::getenv("RIDGELINE_THREADS");  // NOLINT(concurrency-mt-unsafe)
  if (setting != nullptr && *setting != '\0') return ParseThreads(setting);
  return std::min(PhysicalCores(), CpuQuota("/").value_or(ThreadPool::kMaxThreads));
}

}  // namespace ridgeline
