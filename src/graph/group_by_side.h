#pragma once

#include <cstddef>
#include <vector>

namespace ridgeline {

// One step of a computation, and the side, such as a device, that it is on.
struct SidedStep {
  const void* side;
  std::vector<size_t> needs;  // Earlier steps.
};

// An order of the steps that stays on one side for as long as any step there is ready.
std::vector<size_t> GroupBySide(const std::vector<SidedStep>& steps);

}  // namespace ridgeline
