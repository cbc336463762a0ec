// What kernels need to know about the processor.
#pragma once

#include <sys/auxv.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <cstdint>

namespace ridgeline {

// The size of one core's second-level cache, and at least 256 KiB: on Arm the C library reports 0.
inline int64_t SecondCacheBytes() {
  static const int64_t kBytes = std::max<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10);
  return kBytes;
}

// Whether vector additions have units of their own, as many as the multiply-adds have. AMD's Zen
// cores do.
inline bool AddsBesideMultiplying() {
#if defined(__x86_64__)
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("avx2") &&
         !__builtin_cpu_is("amdfam15h");
#else
  return false;
#endif
}

#if defined(__x86_64__)
// With all else that Highway's targets of these names use.
inline bool HasAvx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("aes") &&
         __builtin_cpu_supports("pclmul");
}
inline bool HasAvx512() {
  return HasAvx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
}

// Whether one instruction multiplies 16-bit integers and adds them to a sum: AVX512-VNNI if `wide`,
// else AVX-VNNI.
inline bool HasVnni(bool wide) {
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  __get_cpuid_count(7, wide ? 0 : 1, &a, &b, &c, &d);
  return (wide ? c & bit_AVX512VNNI : a & bit_AVXVNNI) != 0;
}
#elif defined(__aarch64__)
// `entry` is AT_HWCAP or AT_HWCAP2.
inline bool HasCapability(uint64_t entry, uint64_t flag) { return (getauxval(entry) & flag) != 0; }
inline bool HasNeonAes() { return HasCapability(AT_HWCAP, HWCAP_AES); }
inline bool HasNeonDotProduct() { return HasCapability(AT_HWCAP, HWCAP_ASIMDDP); }
#endif

}  // namespace ridgeline
