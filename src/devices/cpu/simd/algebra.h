// Loops over `count` complex numbers or quaternions, whose parts lie side by side.
#pragma once

#include <cstdint>

namespace ridgeline::cpu {

struct AlgebraKernels {
  // A step is the count of parts, or 0 to repeat one number. The unary ones ignore `b` and the
  // steps.
  using Loop = void (*)(const void* a, int64_t a_step, const void* b, int64_t b_step, void* out,
                        int64_t count);

  Loop multiply;
  Loop conjugate;
  Loop magnitude;
};

}  // namespace ridgeline::cpu
