#include "devices/cpu/machine.h"

#include <algorithm>

namespace ridgeline::cpu {
namespace {

// Handing work to another core, and the cache lines that follow it, cost about a microsecond.
constexpr double kCyclesWorthAThread = 8000;
// More ranges than threads let the others make up for one that is late.
constexpr int64_t kRangesPerThread = 4;

}  // namespace

int64_t Machine::BlockDepth() const {
  return std::clamp<int64_t>(l2_bytes / 5 / (simd.panel_columns * int64_t{sizeof(float)}), 256,
                             kMaxBlockDepth);
}

int64_t Machine::ThreadsFor(double cycles) const {
  return static_cast<int64_t>(std::clamp<double>(cycles / kCyclesWorthAThread, 1, pool.threads()));
}

void Machine::ForRanges(int64_t count, double item_cycles,
                        FunctionRef<void(int64_t, int64_t, int)> body) const {
  const int64_t threads = ThreadsFor(static_cast<double>(count) * item_cycles);
  if (threads == 1) return body(0, count, 0);
  const int64_t ranges = std::min(count, threads * kRangesPerThread);
  pool.ParallelFor(ranges, [&](int64_t range, int thread) {
    body(PartStart(count, ranges, range), PartStart(count, ranges, range + 1), thread);
  });
}

BandOffer& Machine::OfferBands(BindContext& context, int64_t rows, double row_cycles) const {
  BandOffer& offer = context.Bands();
  offer.rows = rows;
  offer.cycles = static_cast<double>(rows) * row_cycles;
  offer.threads = ThreadsFor(offer.cycles);
  offer.pool = &pool;
  offer.cache_bytes = l2_bytes;
  return offer;
}

void Machine::ForRows(const Invocation& invocation, int64_t rows, double row_cycles,
                      FunctionRef<void(int64_t, int64_t, int)> body) const {
  const Band* band = invocation.band;
  band != nullptr ? body(band->begin, band->end, 0) : ForRanges(rows, row_cycles, body);
}

void Machine::Copy(const StridedCopy& copy, const void* from, void* to) const {
  const double block_cycles = static_cast<double>(copy.grid().block_size()) / 4;
  ForRanges(copy.grid().count(), block_cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
    copy.Run(static_cast<const std::byte*>(from), static_cast<std::byte*>(to), begin, end);
  });
}

}  // namespace ridgeline::cpu
