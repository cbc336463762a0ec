#include "base/topology.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <future>
#include <map>

#include "base/check.h"
#include "base/split.h"
#include "base/system_file.h"

namespace ridgeline {
namespace {

using CpuMask = std::array<cpu_set_t, 8>;  // Linux supports 8,192 processors.

std::string CpuFile(int cpu, std::string_view name) {
  return ReadSystemFile(fmt::format("/sys/devices/system/cpu/cpu{}/{}", cpu, name));
}

// The first of the cpus that a file lists, or `cpu` if there is no such file.
int FirstListed(int cpu, std::string_view name) {
  return static_cast<int>(LeadingNumber(CpuFile(cpu, name)).value_or(cpu));
}

void BindThisThread(int cpu) {
  CpuMask mask{};
  CPU_SET_S(cpu, sizeof(mask), mask.data());
  if (sched_setaffinity(0, sizeof(mask), mask.data()) != 0) {
    ThrowUnsupported("cannot bind a thread to core {}: {}", cpu, std::strerror(errno));
  }
}

}  // namespace

std::vector<std::vector<int>> UsableCores() {
  CpuMask mask{};
  sched_getaffinity(0, sizeof(mask), mask.data());
  std::map<int, std::vector<int>> by_first_sibling;
  for (int cpu = 0; cpu < static_cast<int>(mask.size()) * CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET_S(cpu, sizeof(mask), mask.data())) continue;
    by_first_sibling[FirstListed(cpu, "topology/thread_siblings_list")].push_back(cpu);
  }
  std::vector<std::vector<int>> cores;
  cores.reserve(by_first_sibling.size());
  for (auto& [first, cpus] : by_first_sibling) cores.push_back(std::move(cpus));
  return cores;
}

int CurrentCpu() { return sched_getcpu(); }

void MoveOffThisCpu(std::thread& thread) {
  CpuMask mask{};
  pthread_getaffinity_np(thread.native_handle(), sizeof(mask), mask.data());
  CpuMask others = mask;
  CPU_CLR_S(CurrentCpu(), sizeof(others), others.data());
  // This fails if there is no other.
  if (pthread_setaffinity_np(thread.native_handle(), sizeof(others), others.data()) != 0) return;
  pthread_setaffinity_np(thread.native_handle(), sizeof(mask), mask.data());
}

std::string ProcessorName() {
  const std::string info = ReadSystemFile("/proc/cpuinfo");
  for (const std::string_view line : Split(info, '\n')) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos)
      return std::string(line.substr(colon + 2));
  }
  return "unnamed processor";
}

size_t InstalledMemoryBytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

std::vector<DataCache> DataCaches(int cpu) {
  std::vector<DataCache> caches;
  for (int index = 0;; ++index) {
    const std::string folder = fmt::format("cache/index{}/", index);
    const std::string type = CpuFile(cpu, folder + "type");
    if (type.empty()) return caches;
    const auto level = static_cast<int>(LeadingNumber(CpuFile(cpu, folder + "level")).value_or(0));
    const int64_t kibibytes = LeadingNumber(CpuFile(cpu, folder + "size")).value_or(0);
    if (type.starts_with("Instruction") || kibibytes <= 0) continue;
    caches.push_back({level, kibibytes << 10, FirstListed(cpu, folder + "shared_cpu_list")});
  }
}

void RunOnCpus(std::span<const int> cpus, FunctionRef<void(size_t)> task) {
  std::vector<std::future<void>> threads;
  threads.reserve(cpus.size());
  for (size_t index = 0; index < cpus.size(); ++index) {
    threads.push_back(std::async(std::launch::async, [=] {
      BindThisThread(cpus[index]);
      task(index);
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

}  // namespace ridgeline
