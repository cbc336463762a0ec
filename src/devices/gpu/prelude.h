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
#define FUNCTION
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
FUNCTION u64 whole_power(u64 base, u64 exponent) {
  u64 result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) result *= exponent & 1 ? base : 1;
  return result;
}
)";

}  // namespace ridgeline::gpu
