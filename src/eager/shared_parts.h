#pragma once

#include <string>

#include "base/caching_allocator.h"
#include "eager/copier.h"
#include "eager/host_memory.h"
#include "runtime/workspace_pool.h"

namespace ridgeline::eager {

// What all the programs of one device use. Members are in order of dependence.
struct SharedParts {
  SharedParts(const std::string& chain, int thread_count)
      : threads(thread_count),
        devices(runtime::OpenDevices(chain, {threads, *SystemAllocator()}, /*strict=*/false)),
        queue(devices.front()->Queue()),
        host_memory(devices.front()->Describe().name),
        memory(queue != nullptr ? *queue : host_memory),
        copier(devices, memory) {
    const DeviceInfo first = devices.front()->Describe();
    if (!first.missing.empty()) {
      ThrowUnsupported("device '{}' is missing: {}", first.name, first.missing);
    }
  }

  ThreadPool threads;
  runtime::DeviceChain devices;
  DeviceQueue* queue;  // Null if the first device works in the host's memory.
  HostMemory host_memory;
  DeviceMemory& memory;
  Copier copier;
  CachingAllocator results;
  runtime::WorkspacePool workspaces;
};

}  // namespace ridgeline::eager
