// Results that go into the caller's memory.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "ridgeline/inferencer.h"

namespace ridgeline::runtime {

// The `out` option of one run. A stage writes straight to a buffer that is row-major, aligned and
// clear of what it reads; any other buffer gets a copy afterwards.
class OutBuffers {
 public:
  // Throws an InvalidError unless each buffer has the name, type and shape of one of the results.
  OutBuffers(const NamedTensors& out, const std::vector<std::string>& names,
             std::span<const Layout> layouts, std::span<const Tensor* const> inputs,
             const DeviceMemory* memory);

  // The buffer to which the stage may write this result, or null.
  const Tensor* InPlace(size_t result) const {
    return !targets_.empty() && targets_[result].in_place ? targets_[result].buffer : nullptr;
  }

  // Copies results to the remaining buffers, which then take their place in `results`.
  void Deliver(NamedTensors& results) const;

 private:
  struct Target {
    const Tensor* buffer = nullptr;
    bool in_place = false;
  };

  std::vector<Target> targets_;  // For each result; empty if there are no buffers.
};

}  // namespace ridgeline::runtime
