// The processors and caches that the system reports. A "cpu" is a hardware thread's number.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "base/function_ref.h"

namespace ridgeline {

// The cpus in this thread's affinity mask, one list for each physical core.
std::vector<std::vector<int>> UsableCores();

int CurrentCpu();

// If `thread` is waiting for the caller's cpu, moves it to another. Its affinity stays as it was.
void MoveOffThisCpu(std::thread& thread);

// The vendor's name for the processor, where the system has one.
std::string ProcessorName();

size_t InstalledMemoryBytes();

struct DataCache {
  int level;
  int64_t bytes;
  int first_cpu;  // Of those that share it.
};

// Nearest first. Empty if the system does not say.
std::vector<DataCache> DataCaches(int cpu);

// Calls task(i) on a new thread that is bound to cpus[i], for all i at once. Waits for them, and
// throws what they threw.
void RunOnCpus(std::span<const int> cpus, FunctionRef<void(size_t index)> task);

}  // namespace ridgeline
