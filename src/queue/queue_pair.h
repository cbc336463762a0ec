// One ring of requests, and the thread that works through it.
#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <thread>
#include <vector>

#include "queue/options.h"
#include "ridgeline/queue_device.h"

namespace ridgeline::queue {

// Three counts chase each other round the ring: enqueued, finished and dequeued. Each has one
// writer and its own cache line.
class QueuePair {
 public:
  // As Runner::Serve.
  using Server = std::function<size_t(std::span<Request*> window)>;

  QueuePair(const Options& options, Server serve) : options_(options), serve_(std::move(serve)) {}

  // While it is stopped and empty. A depth of 0 undoes it.
  void SetUp(size_t depth, std::function<void()> on_completion);
  void Start();
  // Refuses new requests, and finishes the others.
  void Stop();
  // Waits until the requests accepted so far are finished.
  void Drain() const;

  size_t Enqueue(std::span<Request* const> requests) noexcept;
  size_t Dequeue(std::span<Request*> requests) noexcept;

  size_t depth() const { return depth_; }
  // Since it was made.
  QueueStatistics Statistics() const;

 private:
  static constexpr uint64_t kStopped = uint64_t{1} << 63;  // In `enqueued_`.
  static constexpr size_t kLine = 128;                     // Processors fetch lines in pairs.

  void Work();
  // Returns `enqueued_` once it differs from `seen`.
  uint64_t AwaitChange(uint64_t seen);
  void Wake();

  const Options& options_;
  Server serve_;
  std::function<void()> on_completion_;
  size_t depth_ = 0;
  std::vector<Request*> ring_;  // Its size is a power of two.
  std::thread worker_;

  alignas(kLine) std::atomic<uint64_t> enqueued_ = kStopped;
  alignas(kLine) std::atomic<uint64_t> finished_ = 0;
  alignas(kLine) std::atomic<uint32_t> asleep_ = 0;
  std::atomic<bool> ending_ = false;
  std::atomic<uint64_t> errors_ = 0;
  alignas(kLine) std::atomic<uint64_t> dequeued_ = 0;
  std::atomic_flag dequeuing_;
  alignas(kLine) uint64_t known_dequeued_ = 0;  // To the side that enqueues.
  std::atomic<uint64_t> refused_ = 0;
  std::atomic_flag enqueuing_;
};

}  // namespace ridgeline::queue
