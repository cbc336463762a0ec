#include "queue/model_statistics.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

namespace ridgeline::queue {
namespace {

enum Figure : uint8_t { kAverage, kLeast, kMost, kMedian, kTail };

}  // namespace

void ModelStatistics::Latency::Add(uint64_t nanoseconds, uint64_t requests) {
  sum_ += nanoseconds * requests;
  count_ += requests;
  least_ = std::min(least_, nanoseconds);
  most_ = std::max(most_, nanoseconds);
  const int shift = std::max(static_cast<int>(std::bit_width(nanoseconds)) - kStepBits - 1, 0);
  buckets_[(shift << kStepBits) + (nanoseconds >> shift)] += requests;
}

uint64_t ModelStatistics::Latency::Percentile(uint64_t percent) const {
  const uint64_t total = std::reduce(buckets_.begin(), buckets_.end());
  uint64_t below = 0;
  for (size_t bucket = 0; total > 0; ++bucket) {
    below += buckets_[bucket];
    if (100 * below < percent * total) continue;
    const size_t shift = std::max<size_t>(bucket >> kStepBits, 1) - 1;
    const uint64_t middle = ((bucket - (shift << kStepBits)) << shift) + (uint64_t{1} << shift) / 2;
    return least_ <= most_ ? std::clamp(middle, least_, most_) : middle;
  }
  return 0;
}

uint64_t ModelStatistics::Latency::Get(int figure) const {
  if (figure == kAverage) return count_ > 0 ? sum_ / count_ : 0;
  if (figure == kLeast) return least_ != UINT64_MAX ? least_ : 0;
  return figure == kMost ? most_ : Percentile(figure == kMedian ? 50 : 99);
}

void ModelStatistics::Latency::Reset(int figure) {
  if (figure == kAverage) sum_ = count_ = 0;
  if (figure == kLeast) least_ = UINT64_MAX;
  if (figure == kMost) most_ = 0;
  if (figure >= kMedian) buckets_.fill(0);
}

std::string ModelStatistics::Name(int index) {
  constexpr const char* kFigures[] = {"Avg", "Min", "Max", "P50", "P99"};
  constexpr const char* kCounters[] = {"Requests", "Runs", "Errors", "Warnings", "Spills"};
  if (index >= 2 * kLatencyCount) return kCounters[index - 2 * kLatencyCount];
  return fmt::format("{}-{}-Latency-ns", kFigures[index % kLatencyCount],
                     index < kLatencyCount ? "HW" : "FW");
}

void ModelStatistics::Add(const Sample& sample) {
  const std::lock_guard lock(mutex_);
  latencies_[0].Add(sample.hardware_ns, sample.requests);
  latencies_[1].Add(sample.firmware_ns, sample.requests);
  counters_[kRequests] += sample.requests;
  counters_[kRuns] += 1;
  counters_[kWarnings] += sample.warnings;
  counters_[kSpills] += sample.spilled ? 1 : 0;
}

void ModelStatistics::AddError() {
  const std::lock_guard lock(mutex_);
  ++counters_[kErrors];
}

uint64_t ModelStatistics::Get(int index) const {
  const std::lock_guard lock(mutex_);
  if (index >= 2 * kLatencyCount) return counters_[index - 2 * kLatencyCount];
  return latencies_[index / kLatencyCount].Get(index % kLatencyCount);
}

void ModelStatistics::Reset(int index) {
  const std::lock_guard lock(mutex_);
  if (index >= 2 * kLatencyCount) {
    counters_[index - 2 * kLatencyCount] = 0;
  } else {
    latencies_[index / kLatencyCount].Reset(index % kLatencyCount);
  }
}

}  // namespace ridgeline::queue
