// Choosing the steps that run depth first: band by band, with the tensors between them in the
// cache.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "device/band.h"

namespace ridgeline::runtime {

inline constexpr size_t kMaxChainSteps = 12;
inline constexpr size_t kMaxChainInputs = 16;  // Of one step.

// How tensors flow into and out of a step that offers bands. Any other has only its defaults.
struct StepFlow {
  static constexpr size_t kOutside = SIZE_MAX;

  struct Source {
    size_t step;    // The one that wrote the input; kOutside for a stage's input or a constant.
    int64_t bytes;  // Of that output; 0 for kOutside.
    bool by_rows;   // Whether the input is all of that output, and is read by rows.
  };

  const BandOffer* offer = nullptr;
  std::span<const Source> sources;
  int64_t output_bytes = 0;
  size_t last_reader = 0;  // kOutside for a stage's output, or if there is none.
};

// Steps [first, end), whose results are cut into `units` equal shares. Each part is a task of
// `part_bands` bands, and computes again the rows that its windows share with the part before it.
struct ChainChoice {
  size_t first = 0;
  size_t end = 0;
  int64_t units = 0;
  int64_t parts = 0;
  int64_t part_bands = 0;
};

// The chains that are estimated to save the most, in order. Takes linear time.
std::vector<ChainChoice> FindChains(std::span<const StepFlow> steps);

}  // namespace ridgeline::runtime
