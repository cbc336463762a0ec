// libFuzzer's entry. RIDGELINE_FUZZ_TARGET names the target.
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <new>

#include "targets.h"

// A few bytes can rightly ask for any amount of memory and of work on it, so large blocks are
// refused.
constexpr size_t kMostBytes = size_t{8} << 20;

// NOLINTBEGIN(readability-identifier-naming): the linker and libFuzzer choose these names.
extern "C" {
void* __real_mmap(void* address, size_t bytes, int protection, int flags, int file, off_t offset);
void* __real__Znwm(size_t bytes);

void* __wrap_mmap(void* address, size_t bytes, int protection, int flags, int file, off_t offset) {
  return bytes > kMostBytes ? MAP_FAILED
                            : __real_mmap(address, bytes, protection, flags, file, offset);
}

// operator new.
void* __wrap__Znwm(size_t bytes) {
  if (bytes > 8 * kMostBytes) throw std::bad_alloc();
  return __real__Znwm(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const kTarget = std::getenv("RIDGELINE_FUZZ_TARGET");
  ridgeline::fuzz::Feed(kTarget != nullptr ? kTarget : "onnx",
                        {reinterpret_cast<const char*>(data), size});
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
