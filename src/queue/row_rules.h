// For each core op, whether it keeps the rows of a batch apart.
#pragma once

#include <span>

#include "graph/op.h"

namespace ridgeline::queue {

inline constexpr const char* kMixesRows = "it may mix the rows of a batch";

struct Tracked {
  enum Kind : uint8_t {
    kShared,  // The same for every batch.
    kSizes,   // Shape arithmetic on the batch's size.
    kRows,    // Index (o * B + b) * inner + i of `axis` belongs to row b, for o below `outer`.
  };

  Fact fact;
  Kind kind = kShared;
  int64_t axis = 0;
  Dim outer = 1;
};

// Returns the `outer` of the op's output `index`, whose `axis` alone has a size that depends on the
// batch. Throws an InvalidError unless each of its rows comes from that row of the inputs.
Dim FollowRows(const Op& op, std::span<const Tracked* const> inputs, size_t index,
               const Tracked& output);

}  // namespace ridgeline::queue
