// The design in terms of whole pixels: each kernel's firings, each of which needs all that it reads
// to be in its FIFOs, and room for all that it writes.
//
// The kernels move single words and only ever block, so they can take any order that these firings
// can, and their results and deadlocks do not depend on the order. FIFOs that let one sample
// through here therefore let every sample through.
#pragma once

#include <cstdint>
#include <vector>

#include "hls/design.h"
#include "hls/head.h"

namespace ridgeline::hls {

class Schedule {
 public:
  explicit Schedule(Design& design);

  // Raises the streams' `held_pixels` until a sample gets through.
  void RemoveDeadlocks();

  // For a sample, if it never waits.
  int64_t Cycles(size_t kernel, Lanes lanes) const;

  struct Timing {
    int64_t latency;
    int64_t interval;
  };
  // With the lanes and the depths that the design has.
  Timing Time() const;

 private:
  // The channel operands come before all else.
  struct Action {
    std::vector<size_t> reads;
    bool emits;
  };
  struct Program {
    const Action& At(size_t step) const { return actions[steps[step % steps.size()]]; }

    std::vector<Action> actions;
    std::vector<uint8_t> steps;
    int64_t emissions = 0;
  };

  Design& design_;
  std::vector<Program> programs_;
  std::vector<size_t> writers_;  // By stream, as is the next.
  std::vector<size_t> readers_;
};

}  // namespace ridgeline::hls
