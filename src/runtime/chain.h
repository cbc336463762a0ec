#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "device/band.h"
#include "runtime/find_chains.h"

namespace ridgeline::runtime {

// The kernel calls that run some neighbouring steps band by band. A tensor that no later step reads
// never exists whole: each thread keeps the rows in use at the start of a buffer of its own.
struct Chain {
  struct Member {
    bool is_private;   // Whether its output is such a tensor.
    bool cold_output;  // As in a Band.
    int64_t row_bytes;
    int64_t buffer_offset = 0;  // In the thread's memory, which starts with the members' scratch.
  };

  struct Call {
    size_t member;
    int64_t first_held;  // The row at the start of the buffer. Those up to `begin` are kept.
    int64_t begin;
    int64_t end;
    size_t first_fetch = 0;
    size_t fetch_count = 0;
  };

  // Bytes of a member's input that an earlier call prefetches.
  struct Fetch {
    size_t member;
    size_t input;
    int64_t begin;
    int64_t end;
  };

  static constexpr size_t kMaxFetches = 8;  // Of one call.

  Chain(std::span<const StepFlow> steps, const ChainChoice& choice);

  size_t first_step;
  std::vector<Member> members;
  std::vector<Call> calls;
  std::vector<Fetch> fetches;
  std::vector<size_t> part_starts;  // In `calls`, with their number last.
  ThreadPool* pool;
  int64_t thread_bytes = 0;
};

}  // namespace ridgeline::runtime
