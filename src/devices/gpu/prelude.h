#pragma once

#include <string_view>

namespace ridgeline::gpu {

// What makes one kernel source both OpenCL C and CUDA. Neither fuses a product and a sum unasked.
inline constexpr std::string_view kPrelude = R"(#ifdef __OPENCL_VERSION__
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#define F64(bits) as_double(bits)
#endif
typedef char i8;
typedef long i64;
typedef ulong u64;
#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define FUNCTION __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define BUFFER(name) __global char* name##_block, long name##_offset
#define POINTER(name) (name##_block + name##_offset)
#define THREAD get_local_id(0)
#define GROUP get_group_id(0)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define F32(bits) as_float(bits)
#define BITS(x) as_uint(x)
float from_f16(ushort bits) { return vload_half(0, (const __private half*)&bits); }
ushort to_f16(float x) { ushort bits; vstore_half_rte(x, 0, (__private half*)&bits); return bits; }
#else
typedef double f64;
typedef signed char i8;
typedef long long i64;
typedef unsigned long long u64;
#define KERNEL(threads) extern "C" __global__ __launch_bounds__(threads) void
#define FUNCTION __device__ inline
#define GLOBAL
#define LOCAL __shared__
#define BUFFER(name) char* name##_block
#define POINTER(name) name##_block
#define THREAD threadIdx.x
#define GROUP blockIdx.x
#define BARRIER __syncthreads()
#define F32(bits) __uint_as_float(bits)
#define F64(bits) __longlong_as_double(bits)
#define BITS(x) __float_as_uint(x)
FUNCTION float from_f16(unsigned short bits) {
  float x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits)); return x;
}
FUNCTION unsigned short to_f16(float x) {
  unsigned short bits; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); return bits;
}
#endif
typedef float f32;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
FUNCTION f32 from_bf16(u16 bits) { return F32((u32)bits << 16); }
FUNCTION u16 to_bf16(f32 x) {
  const u32 bits = BITS(x);
  return x != x ? bits >> 16 | 64 : (bits + 32767 + (bits >> 16 & 1)) >> 16;
}
// A CPU's compiler vectorises these, and not its library's.
FUNCTION f32 exp_f32(f32 x) {
  x = x < -104 ? -104 : x > 89 ? 89 : x;
  const f32 shifted = fma(x, 1.44269504f, 12582912.0f);
  const f32 n = shifted - 12582912.0f;
  const f32 r = fma(n, 2.12194440e-4f, fma(n, -0.693359375f, x));
  f32 p = fma(fma(fma(1.0f / 5040, r, 1.0f / 720), r, 1.0f / 120), r, 1.0f / 24);
  p = fma(fma(fma(fma(p, r, 1.0f / 6), r, 0.5f), r, 1.0f), r, 1.0f);
  const u32 exponents = BITS(shifted) - 0x4b400000u + 254;
  return p * F32(exponents / 2 << 23) * F32((exponents - exponents / 2) << 23);
}
FUNCTION f32 erfc_f32(f32 x) {
  const f32 t = 2 / (2 + (x < 0 ? -x : x));
  f32 p = fma(fma(fma(-0.0601908505f, t, 0.289836309f), t, -0.497613715f), t, 0.289382628f);
  p = fma(fma(fma(p, t, -0.0339745888f), t, 0.205593984f), t, 0.242423012f);
  p = fma(fma(p, t, 0.282461211f), t, 0.282081959f) * t * exp_f32(-x * x);
  return x < 0 ? 2 - p : p;
}
#define exp_f64 exp
#define erfc_f64 erfc
FUNCTION u64 whole_power(u64 base, u64 exponent) {
  u64 result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) result *= exponent & 1 ? base : 1;
  return result;
}
)";

}  // namespace ridgeline::gpu
