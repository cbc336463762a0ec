#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/caching_allocator.h"
#include "runtime/plan.h"

namespace ridgeline::runtime {

// An imported model with its devices, from which plans are made. Members are in order of
// dependence, and the options are checked before the model is read.
struct LoadedModel {
  explicit LoadedModel(const LoadOptions& options);

  // A model file that needs no other. That of an encrypted bundle is still encrypted.
  std::vector<std::byte> Serialize() const;

  LoadOptions options;  // Without the key.
  Precision precision;
  ThreadPool threads;
  std::shared_ptr<Allocator> weights;
  CachingAllocator results;
  WorkspacePool workspaces;
  DeviceChain devices;
  ModelFile file;
  Model model;
  PlanEnvironment environment;
};

}  // namespace ridgeline::runtime
