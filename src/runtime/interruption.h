// Stopping a run between its kernels, at any depth of control flow.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

namespace ridgeline::runtime {

// While it lives, it watches the runs of this thread.
class Interruption {
 public:
  using Time = std::chrono::steady_clock::time_point;

  // `cancelled` may be null, and otherwise outlives it.
  Interruption(std::optional<Time> deadline, const std::function<bool()>* cancelled);
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  // Null if nothing can stop this thread's run.
  static Interruption* Current();

  // Throws a CancelledError if it is time to stop.
  void Check();

 private:
  Interruption* outer_;
  Time deadline_;
  const std::function<bool()>* cancelled_;
  Time next_question_ = {};
};

}  // namespace ridgeline::runtime
