// Running a kernel a few rows at a time, so that a chain of steps can stay within one core's cache.
//
// A row is one of a number of equal pieces of a dense tensor's memory: a row of a matrix, a pixel,
// or a line of pixels. Each kernel chooses its own, whatever its neighbours chose.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/thread_pool.h"
#include "ops/window.h"

namespace ridgeline {

// A kernel that is invoked with a band computes only these rows of its output. It runs on the
// calling thread, as thread 0, and must not throw. The addresses are still those of row 0, but only
// the rows that the band needs may be there.
struct Band {
  // Memory from outside the chain that the next calls will read.
  using Upcoming = std::span<const std::byte>;

  int64_t begin;
  int64_t end;
  bool cold_output;  // Whether the output, or an input after the first that is read by rows, is
                     // outside the chain.
  std::span<const Upcoming> upcoming;  // For a kernel that offers to prefetch.
};

// A kernel with one output fills this in while it is bound, if it can run in bands.
struct BandOffer {
  // Says that the input is dense, and that each share of the output needs only the same share of
  // it.
  void ReadByRows(size_t input) { row_inputs |= input < 64 ? uint64_t{1} << input : 0; }
  bool ReadsByRows(size_t input) const { return input < 64 && (row_inputs >> input & 1) != 0; }

  int64_t rows = 0;  // Of the output. With none, there is no offer.
  uint64_t row_inputs = 0;
  // For input 0, the rows that a row of each image needs in place of the same share.
  WindowAxis window;
  // Invocation::scratch has this much for each row that the band's windows span, with any padding.
  // What ReserveScratch gave is not there.
  size_t scratch_row_bytes = 0;

  bool prefetches = false;  // Whether it has the arithmetic to hide Band::upcoming behind.

  double cycles = 0;        // For the whole output on one core.
  double weight_bytes = 0;  // What every band reads again.
  int64_t threads = 1;      // Those that the kernel would use by itself.
  ThreadPool* pool = nullptr;
  int64_t cache_bytes = 0;  // Of one core.
};

}  // namespace ridgeline
