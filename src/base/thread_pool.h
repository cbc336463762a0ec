#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/function_ref.h"

namespace ridgeline {

// Workers that start on first use, spin briefly between jobs and then sleep. They are started
// afresh in the child of a fork.
class ThreadPool {
 public:
  static constexpr int kMaxThreads = 1024;

  // `threads` counts the caller.
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return threads_; }

  // Runs work(thread) on up to `threads` threads, the caller being thread 0, and waits for them.
  using Team = void (*)(int threads, FunctionRef<void(int thread)> work);
  // From now on, a library's threads take the place of its own. Not while it is in use.
  void UseTeam(Team team) { team_ = team; }

  // Calls task(index, thread) for each index in [0, count), with thread in [0, threads()) and no
  // two calls at once having the same thread. Each thread starts on its own contiguous share, so
  // that rows stay on one core from job to job, and then helps the others. If the pool is busy,
  // the caller does everything. Tasks must not throw.
  void ParallelFor(int64_t count, FunctionRef<void(int64_t index, int thread)> task);

 private:
  class Crew;

  // Forgets workers that belong to the parent of this process.
  void DropCrewAfterFork();

  int threads_;
  Team team_ = nullptr;
  std::atomic<bool> busy_ = false;
  std::unique_ptr<Crew> crew_;
};

}  // namespace ridgeline
