// libFuzzer's entry. RIDGELINE_FUZZ_TARGET names the target.
#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <new>

#include "mutate_message.h"
#include "targets.h"

// A few bytes can rightly ask for any amount of memory and of work on it, so large blocks are
// refused.
constexpr size_t kMostBytes = size_t{8} << 20;

namespace {

std::string_view Target() {
  static const char* const kTarget = std::getenv("RIDGELINE_FUZZ_TARGET");
  return kTarget != nullptr ? kTarget : "onnx";
}

}  // namespace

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
  ridgeline::fuzz::Feed(Target(), {reinterpret_cast<const char*>(data), size});
  return 0;
}

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  if (Target() != "onnx" || seed % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  std::minstd_rand random(seed);
  auto* bytes = reinterpret_cast<char*>(data);
  return ridgeline::fuzz::MutateMessage({bytes, size}, random).copy(bytes, most);
}
}
// NOLINTEND(readability-identifier-naming)
