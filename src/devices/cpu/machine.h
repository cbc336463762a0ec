#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "base/arithmetic.h"
#include "base/function_ref.h"
#include "base/thread_pool.h"
#include "device/band.h"
#include "device/device.h"
#include "devices/cpu/simd/simd.h"

namespace ridgeline::cpu {

constexpr int64_t kFloat = sizeof(float);

// What all kernels of one cpu device share. It outlives them.
struct Machine {
  Simd simd;
  ThreadPool& pool;
  Allocator& weights;
  int64_t l2_bytes;           // Of one core.
  bool pairs_products;        // See balance.h.
  const FixedKernels* fixed;  // Null unless products may run in fixed point. See fixed_point.h.
  std::atomic<int64_t>& recomputed;  // The multiply-adds that its guard has repeated in f32.
  bool uses_winograd = true;         // For floats.

  // The most depth that is multiplied in one go. The second cache holds a block of `a`, the panel
  // in use and the panel being prefetched.
  int64_t BlockDepth() const;

  // The threads that work of about this many cycles is worth.
  int64_t ThreadsFor(double cycles) const;

  // The cycles that one core needs for this many multiply-adds.
  double ProductCycles(double multiply_adds) const {
    return multiply_adds / static_cast<double>(2 * simd.lanes);
  }

  // Calls body(begin, end, thread) on ranges that cover [0, count), on as many threads as items of
  // about `item_cycles` each are worth.
  void ForRanges(int64_t count, double item_cycles,
                 FunctionRef<void(int64_t begin, int64_t end, int thread)> body) const;

  // Calls body(index, thread) for each of [0, count): on the pool, or else as `thread`.
  template <class Body>
  void ForEach(int64_t count, bool parallel, int thread, const Body& body) const {
    if (parallel) return pool.ParallelFor(count, body);
    for (int64_t index = 0; index < count; ++index) body(index, thread);
  }

  // Offers to run in bands of the output's `rows`, which take about `row_cycles` each.
  BandOffer& OfferBands(BindContext& context, int64_t rows, double row_cycles) const;

  // ForRanges for a kernel that has made that offer. With a band, the only range is the band.
  void ForRows(const Invocation& invocation, int64_t rows, double row_cycles,
               FunctionRef<void(int64_t begin, int64_t end, int thread)> body) const;

  // Runs a copy on as many threads as it is worth.
  void Copy(const StridedCopy& copy, const void* from, void* to) const;
};

// A part of a step's scratch, or one such part for each thread.
template <class T>
class Scratch {
 public:
  Scratch() = default;
  Scratch(BindContext& context, int64_t count)
      : offset_(context.ReserveScratch(count * sizeof(T))) {}
  Scratch(BindContext& context, int64_t count, int threads)
      : offset_(context.ReserveThreadScratch(count * sizeof(T), threads)) {}

  T* In(const Invocation& invocation) const {
    return reinterpret_cast<T*>(invocation.scratch + offset_);
  }
  // For the kind that was made with `threads`.
  T* In(const Invocation& invocation, int thread) const {
    return reinterpret_cast<T*>(invocation.thread_scratch +
                                thread * invocation.thread_scratch_stride + offset_);
  }

 private:
  size_t offset_ = 0;
};

// Part `index` of `parts` nearly equal parts of [0, count) starts here.
constexpr int64_t PartStart(int64_t count, int64_t parts, int64_t index) {
  return count / parts * index + std::min(index, count % parts);
}

// Calls body(first, count) on nearly equal parts of [begin, end), none longer than `most`.
template <class Body>
void ForEachPart(int64_t begin, int64_t end, int64_t most, const Body& body) {
  const int64_t parts = CeilDivide(end - begin, most);
  for (int64_t part = 0; part < parts; ++part) {
    const int64_t start = PartStart(end - begin, parts, part);
    body(begin + start, PartStart(end - begin, parts, part + 1) - start);
  }
}

}  // namespace ridgeline::cpu
