// The float vector of the target being compiled, and the steps that many kernels share.
#if defined(RIDGELINE_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGELINE_VECTOR_INL_H_
#undef RIDGELINE_VECTOR_INL_H_
#else
#define RIDGELINE_VECTOR_INL_H_
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "devices/cpu/simd/simd.h"

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define RIDGELINE_UNROLL _Pragma("GCC unroll 32")
#define RIDGELINE_INLINE_LAMBDA __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr auto kLanes = static_cast<int64_t>(hn::MaxLanes(Floats()));

constexpr bool kHas32Registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;

HWY_INLINE float Total(Vector lanes) { return hn::GetLane(hn::SumOfLanes(Floats(), lanes)); }
HWY_INLINE Vector Splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vector Zeros() { return hn::Zero(Floats()); }

// Pins `x` to a register here. Left alone, the compiler reloads operands and spills sums.
HWY_INLINE Vector InRegister(Vector x) {
#if HWY_ARCH_X86
  asm volatile("" : "+v"(x.raw));
#endif
  return x;
}

// How many lanes of a vector exist in memory: all of them, or an integer from 1 to kLanes.
struct Whole {};

HWY_INLINE Vector Read(const float* from, Whole /*count*/ = {}) {
  return hn::LoadU(Floats(), from);
}
HWY_INLINE void Write(Vector value, float* to, Whole /*count*/ = {}) {
  hn::StoreU(value, Floats(), to);
}

// The other lanes are zero.
HWY_INLINE Vector Read(const float* from, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  if (HWY_LIKELY(count == kLanes)) return Read(from);
  HWY_ALIGN float lanes[kLanes] = {};
  RIDGELINE_UNROLL
  for (int lane = 0; lane < kLanes - 1; ++lane) {
    if (lane < count) lanes[lane] = from[lane];
  }
  return Read(lanes);
#else
  return hn::MaskedLoad(hn::FirstN(Floats(), count), Floats(), from);
#endif
}

HWY_INLINE void Write(Vector value, float* to, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  if (HWY_LIKELY(count == kLanes)) return Write(value, to);
  HWY_ALIGN float lanes[kLanes];
  Write(value, lanes);
  RIDGELINE_UNROLL
  for (int lane = 0; lane < kLanes - 1; ++lane) {
    if (lane < count) to[lane] = lanes[lane];
  }
#else
  hn::BlendedStore(value, hn::FirstN(Floats(), count), Floats(), to);
#endif
}

// Calls body(index, count) for each vector of `size` elements.
template <class Body>
HWY_INLINE void ForEachVector(int64_t size, const Body& body) {
  int64_t index = 0;
  for (; index + kLanes <= size; index += kLanes) body(index, Whole());
  if (index < size) body(index, size - index);
}

// These keep a NaN in `x`. On x86, Highway's Min and Max give their second argument for a NaN.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3
HWY_INLINE Vector AtLeast(Vector x, Vector low) { return hn::Max(low, x); }
HWY_INLINE Vector AtMost(Vector x, Vector high) { return hn::Min(high, x); }
#else
HWY_INLINE Vector AtLeast(Vector x, Vector low) { return hn::IfThenElse(hn::Lt(x, low), low, x); }
HWY_INLINE Vector AtMost(Vector x, Vector high) { return hn::IfThenElse(hn::Gt(x, high), high, x); }
#endif

// These keep a NaN in either argument.
HWY_INLINE Vector Larger(Vector a, Vector b) {
  return hn::IfThenElse(hn::Eq(b, b), AtLeast(a, b), b);
}
HWY_INLINE Vector Smaller(Vector a, Vector b) {
  return hn::IfThenElse(hn::Eq(b, b), AtMost(a, b), b);
}

// Applies the epilogue to a tile whose corner is (row, column) of the block, and stores the first
// `rows` rows, which lie `step` apart. `last` is the lane count of each row's last vector.
template <int kRows, int kVectors, class Count>
HWY_INLINE void FinishTile(Vector (&tile)[kRows][kVectors], const Epilogue& epilogue, float* block,
                           int64_t stride, int64_t row, int64_t column, int64_t rows, Count last,
                           int64_t step = 1) {
  for (int index = 0; index < epilogue.addend_count; ++index) {
    const int64_t addend_stride = epilogue.addends[index].row_stride;
    const float* addend = epilogue.addends[index].data + row * addend_stride + column;
    RIDGELINE_UNROLL
    for (int m = 0; m < kRows; ++m, addend += addend_stride * step) {
      if (m >= rows) break;
      RIDGELINE_UNROLL
      for (int n = 0; n < kVectors; ++n) {
        const float* from = addend + n * kLanes;
        tile[m][n] = hn::Add(tile[m][n], n + 1 < kVectors ? Read(from) : Read(from, last));
      }
    }
  }
  const bool clamps = epilogue.clamps;
  const Vector low = Splat(epilogue.low);
  const Vector high = Splat(epilogue.high);
  float* out = block + row * stride + column;
  RIDGELINE_UNROLL
  for (int m = 0; m < kRows; ++m, out += stride * step) {
    if (m >= rows) break;
    RIDGELINE_UNROLL
    for (int n = 0; n < kVectors; ++n) {
      const Vector value = clamps ? AtMost(AtLeast(tile[m][n], low), high) : tile[m][n];
      n + 1 < kVectors ? Write(value, out + n * kLanes) : Write(value, out + n * kLanes, last);
    }
  }
}

}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
