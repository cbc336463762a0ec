#pragma once

#include <functional>

#include "device/device.h"
#include "ridgeline/step_times.h"

namespace ridgeline {

// What a profile counts for one call of a bound kernel. It starts as the op's definition has it,
// and a kernel that does less arithmetic, or reads larger weights, says so while it is bound.
struct KernelWork {
  // States how many multiply-adds take the place of the definition's.
  void SetMultiplyAdds(double count) {
    work.executed_flops = work.flops - product_flops + 2 * count;
  }

  Work work;
  double product_flops = 0;  // The part of `work.flops` that is multiply-adds.
  // For what depends on the data. The first is called before the stage that is counted runs, the
  // second straight after the kernel, or after each of its
  // bands, where it may only add.
  std::function<void()> prepare;
  std::function<void(const Invocation&, Work&)> amend;
};

}  // namespace ridgeline
