#include "queue/queue_pair.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>

#include "base/spin.h"
#include "base/topology.h"

namespace ridgeline::queue {
namespace {

// How far ahead the worker looks for requests to join.
constexpr size_t kWindow = 1024;

class SpinLock {
 public:
  SpinLock(std::atomic_flag& flag, bool locks) : flag_(locks ? &flag : nullptr) {
    while (locks && flag.test_and_set(std::memory_order_acquire)) {
      while (flag.test(std::memory_order_relaxed)) PauseInSpin();
    }
  }
  ~SpinLock() {
    if (flag_ != nullptr) flag_->clear(std::memory_order_release);
  }

 private:
  std::atomic_flag* flag_;
};

}  // namespace

void QueuePair::SetUp(size_t depth, std::function<void()> on_completion) {
  ring_.assign(std::bit_ceil(depth), nullptr);
  depth_ = depth;
  on_completion_ = std::move(on_completion);
}

void QueuePair::Start() {
  worker_ = std::thread([this] { Work(); });
  MoveOffThisCpu(worker_);
  enqueued_ &= ~kStopped;
}

void QueuePair::Stop() {
  if (!worker_.joinable()) return;
  enqueued_ |= kStopped;
  ending_ = true;
  Wake();
  worker_.join();
  ending_ = false;
}

void QueuePair::Drain() const {
  const uint64_t accepted = enqueued_ & ~kStopped;
  while (finished_ < accepted) std::this_thread::sleep_for(std::chrono::microseconds(50));
}

void QueuePair::Wake() {
  if (asleep_ != 0 && asleep_.exchange(0) != 0) asleep_.notify_one();
}

// Stop may come at any moment, so the requests count only if the ring is still open after they
// are in it.
size_t QueuePair::Enqueue(std::span<Request* const> requests) noexcept {
  const SpinLock lock(enqueuing_, options_.lock_queues);
  uint64_t next = enqueued_.load(std::memory_order_acquire);
  size_t count = 0;
  if ((next & kStopped) == 0) {
    if (next + requests.size() > known_dequeued_ + depth_)
      known_dequeued_ = dequeued_.load(std::memory_order_acquire);
    const size_t most = std::min<size_t>(requests.size(), known_dequeued_ + depth_ - next);
    for (; count < most && requests[count] != nullptr; ++count)
      ring_[(next + count) & (ring_.size() - 1)] = requests[count];
  }
  if (count > 0 && !enqueued_.compare_exchange_strong(next, next + count)) count = 0;
  if (count > 0) Wake();
  if (count < requests.size())
    refused_.fetch_add(requests.size() - count, std::memory_order_relaxed);
  return count;
}

size_t QueuePair::Dequeue(std::span<Request*> requests) noexcept {
  const SpinLock lock(dequeuing_, options_.lock_queues);
  const uint64_t next = dequeued_.load(std::memory_order_relaxed);
  const size_t count =
      std::min<size_t>(requests.size(), finished_.load(std::memory_order_acquire) - next);
  if (count == 0) return 0;
  for (size_t i = 0; i < count; ++i) requests[i] = ring_[(next + i) & (ring_.size() - 1)];
  dequeued_.store(next + count, std::memory_order_release);
  return count;
}

uint64_t QueuePair::AwaitChange(uint64_t seen) {
  const auto has_changed = [&] { return (enqueued_ & ~kStopped) != seen || ending_; };
  while (!SpinUntil(has_changed, std::chrono::microseconds(options_.poll_microseconds))) {
    asleep_ = 1;
    if (!has_changed()) asleep_.wait(1);
    asleep_ = 0;
  }
  return enqueued_ & ~kStopped;
}

// Requests may run out of order within the window, but they finish in order.
void QueuePair::Work() {
  std::array<Request*, 2 * kWindow> window;  // Null where one has run.
  size_t begin = 0;
  size_t end = 0;
  for (uint64_t finished = finished_;;) {
    const uint64_t enqueued = AwaitChange(finished);
    if (enqueued == finished) return;
    if (begin >= kWindow || begin == end) {
      end = std::shift_left(window.data(), window.data() + end, static_cast<ptrdiff_t>(begin)) -
            window.data();
      begin = 0;
    }
    for (uint64_t next = finished + (end - begin); next < enqueued && end - begin < kWindow; ++next)
      __builtin_prefetch(window[end++] = ring_[next & (ring_.size() - 1)]);
    if (const size_t failures = serve_({&window[begin], end - begin}); failures > 0)
      errors_ += failures;
    for (; begin < end && window[begin] == nullptr; ++begin) ++finished;
    finished_.store(finished, std::memory_order_release);
    if (on_completion_) on_completion_();
  }
}

QueueStatistics QueuePair::Statistics() const {
  const uint64_t dequeued = dequeued_;
  return {enqueued_ & ~kStopped, dequeued, refused_, errors_};
}

}  // namespace ridgeline::queue
