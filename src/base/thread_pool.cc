#include "base/thread_pool.h"

#include <chrono>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/flush_denormals.h"
#include "base/fork_depth.h"
#include "base/spin.h"
#include "base/topology.h"

namespace ridgeline {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kSpinTime = std::chrono::microseconds(300);
constexpr auto kWakingTime = std::chrono::microseconds(100);
constexpr auto kTimeBetweenMoves = std::chrono::milliseconds(2);

}  // namespace

// The workers of one process. A worker joins a job only while it is open, and the caller waits
// only for those that joined, so a worker that wakes late delays nobody.
class ThreadPool::Crew {
 public:
  using Task = FunctionRef<void(int64_t, int)>;

  explicit Crew(int threads) : shares_(threads) {
    workers_.reserve(threads - 1);
    try {
      for (int thread = 1; thread < threads; ++thread) {
        workers_.push_back({std::thread([this, thread] { Serve(thread); })});
        MoveOffThisCpu(workers_.back().thread);
      }
    } catch (const std::system_error&) {
      // The system gives no more threads. The others take over the shares that have no owner.
    }
  }

  ~Crew() {
    stopping_ = true;
    Announce();
    for (Worker& worker : workers_) worker.thread.join();
  }

  bool inherited() const { return fork_depth_ != ForkDepth(); }

  void Run(int64_t count, const Task& task) {
    const auto threads = static_cast<int64_t>(shares_.size());
    for (int64_t thread = 0; thread < threads; ++thread) {
      shares_[thread].next.store(CeilDivide(count * thread, threads), std::memory_order_relaxed);
      shares_[thread].end = CeilDivide(count * (thread + 1), threads);
    }
    task_ = &task;
    members_.fetch_add(kOpen);
    Announce();
    Work(0);
    members_.fetch_sub(kOpen);
    MoveAbsentWorkers();
    while (!SpinUntil([&] { return members_.load() == 0; }, kSpinTime)) std::this_thread::yield();
  }

 private:
  static constexpr uint32_t kOpen = uint32_t{1} << 31;

  struct alignas(64) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
    std::atomic<uint32_t> seen = 0;  // The last job that its owner noticed.
  };

  struct Worker {
    std::thread thread;
    std::optional<uint32_t> absent_after;  // The job that it had last seen when it was missed.
    Clock::time_point overdue;
  };

  // Linux sometimes starts or wakes a worker on the caller's cpu though another is idle, and leaves
  // it waiting there for many milliseconds.
  void MoveAbsentWorkers() {
    for (size_t index = 0; index < workers_.size(); ++index) {
      Worker& worker = workers_[index];
      const uint32_t seen = shares_[index + 1].seen.load(std::memory_order_relaxed);
      if (seen == job_.load(std::memory_order_relaxed)) continue;
      const Clock::time_point now = Clock::now();
      if (std::exchange(worker.absent_after, seen) != seen) {
        worker.overdue = now + kWakingTime;
      } else if (now > worker.overdue) {
        MoveOffThisCpu(worker.thread);
        worker.overdue = now + kTimeBetweenMoves;
      }
    }
  }

  void Announce() {
    ++job_;
    if (sleepers_ > 0) job_.notify_all();
  }

  void Work(int thread) {
    for (size_t step = 0; step < shares_.size(); ++step) {
      Share& share = shares_[(thread + step) % shares_.size()];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
        if (index < share.end) (*task_)(index, thread);
      }
    }
  }

  void Serve(int thread) {
    const FlushDenormals flush;
    for (uint32_t seen = 0;;) {
      if (!SpinUntil([&] { return job_.load() != seen; }, kSpinTime)) {
        ++sleepers_;
        job_.wait(seen);
        --sleepers_;
      }
      seen = job_.load();
      shares_[thread].seen.store(seen, std::memory_order_relaxed);
      if (stopping_) return;
      if ((members_.fetch_add(1) & kOpen) != 0) Work(thread);
      members_.fetch_sub(1);
    }
  }

  const int fork_depth_ = ForkDepth();
  std::vector<Share> shares_;
  std::vector<Worker> workers_;
  std::atomic<uint32_t> job_ = 0;
  std::atomic<uint32_t> members_ = 0;  // kOpen, plus the workers inside the job.
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> stopping_ = false;
  const Task* task_ = nullptr;
};

ThreadPool::ThreadPool(int threads) : threads_(threads) {
  RIDGELINE_REQUIRE(threads >= 1 && threads <= kMaxThreads, "threads must be from 1 to {}, not {}",
                    kMaxThreads, threads);
}

ThreadPool::~ThreadPool() { DropCrewAfterFork(); }

void ThreadPool::DropCrewAfterFork() {
  // Its threads do not exist here, so it can be neither stopped nor destroyed.
  if (crew_ && crew_->inherited()) [[maybe_unused]]
    const Crew* leaked = crew_.release();
}

void ThreadPool::ParallelFor(int64_t count, FunctionRef<void(int64_t, int)> task) {
  if (threads_ == 1 || count <= 1 || busy_.exchange(true, std::memory_order_acquire)) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  if (team_ != nullptr) {
    std::atomic<int64_t> next = 0;
    team_(threads_, [&](int thread) {
      const FlushDenormals flush;
      for (int64_t index = next++; index < count; index = next++) task(index, thread);
    });
  } else {
    DropCrewAfterFork();
    if (!crew_) crew_ = std::make_unique<Crew>(threads_);
    crew_->Run(count, task);
  }
  busy_.store(false, std::memory_order_release);
}

}  // namespace ridgeline
