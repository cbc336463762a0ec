#include "runtime/interruption.h"

#include <ctime>

#include "ridgeline/error.h"

namespace ridgeline::runtime {
namespace {

thread_local Interruption* current = nullptr;

// The steady clock as of its last tick, which takes a fifth of the time to read.
Interruption::Time CoarseNow() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return Interruption::Time(std::chrono::seconds(time.tv_sec) +
                            std::chrono::nanoseconds(time.tv_nsec));
}

}  // namespace

Interruption::Interruption(std::optional<Time> deadline, const std::function<bool()>* cancelled)
    : outer_(current), deadline_(deadline.value_or(Time::max())), cancelled_(cancelled) {
  current = this;
}

Interruption::~Interruption() { current = outer_; }

Interruption* Interruption::Current() { return current; }

void Interruption::Check() {
  constexpr std::chrono::milliseconds kInterval(20);
  const Time now = CoarseNow();
  if (now >= deadline_) throw CancelledError("the run passed its deadline");
  if (cancelled_ == nullptr || now < next_question_) return;
  // A short run is never asked, since the answer may be slow: Python's takes its lock.
  if (next_question_ != Time() && (*cancelled_)()) throw CancelledError("the run was cancelled");
  next_question_ = now + kInterval;
}

}  // namespace ridgeline::runtime
