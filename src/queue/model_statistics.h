// The extended statistics of one model.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <string>

namespace ridgeline::queue {

class ModelStatistics {
 public:
  static constexpr int kCount = 15;

  // One run, of one or more requests.
  struct Sample {
    uint64_t requests = 0;
    uint64_t warnings = 0;
    bool spilled = false;
    uint64_t hardware_ns = 0;  // In the model.
    uint64_t firmware_ns = 0;  // Around it.
  };

  // What follows "Model-<id>-".
  static std::string Name(int index);

  void Add(const Sample& sample);
  void AddError();
  uint64_t Get(int index) const;
  void Reset(int index);

 private:
  static constexpr int kLatencyCount = 5;
  enum Counter : uint8_t { kRequests, kRuns, kErrors, kWarnings, kSpills, kCounterCount };

  class Latency {
   public:
    void Add(uint64_t nanoseconds, uint64_t requests);
    uint64_t Get(int figure) const;
    void Reset(int figure);

   private:
    static constexpr int kStepBits = 4;  // Each doubling has 16 buckets.

    uint64_t Percentile(uint64_t percent) const;

    uint64_t sum_ = 0;
    uint64_t count_ = 0;
    uint64_t least_ = UINT64_MAX;
    uint64_t most_ = 0;
    std::array<uint64_t, 64 << kStepBits> buckets_{};
  };

  mutable std::mutex mutex_;
  std::array<Latency, 2> latencies_;
  std::array<uint64_t, kCounterCount> counters_{};
};

}  // namespace ridgeline::queue
