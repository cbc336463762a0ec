// Waiting without the system's help.
#pragma once

#include <chrono>

namespace ridgeline {

inline void PauseInSpin() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

// Spins until `ready()`, for about `most` at the longest. Returns whether it came true.
template <class Condition>
bool SpinUntil(const Condition& ready, std::chrono::microseconds most) {
  if (ready()) return true;
  const auto deadline = std::chrono::steady_clock::now() + most;
  do {
    for (int i = 0; i < 64; ++i) {
      if (ready()) return true;
      PauseInSpin();
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace ridgeline
