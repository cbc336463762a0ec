// The vectors of the target being compiled, and the steps that many kernels share.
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
#include <type_traits>

#include "devices/cpu/simd/simd.h"

// Arrays of vectors stay in registers only if every loop over them is unrolled.
#define RIDGELINE_UNROLL _Pragma("GCC unroll 32")
#define RIDGELINE_INLINE_LAMBDA __attribute__((always_inline))

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using VectorOf = hn::Vec<hn::ScalableTag<T>>;
template <class T>
constexpr auto kLanesOf = static_cast<int64_t>(hn::MaxLanes(hn::ScalableTag<T>()));

using Floats = hn::ScalableTag<float>;
using Vector = VectorOf<float>;
constexpr int64_t kLanes = kLanesOf<float>;

constexpr bool kHas32Registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;

HWY_INLINE float Total(Vector lanes) { return hn::GetLane(hn::SumOfLanes(Floats(), lanes)); }
HWY_INLINE Vector Splat(float value) { return hn::Set(Floats(), value); }
HWY_INLINE Vector Zeros() { return hn::Zero(Floats()); }

// Pins `x` to a register here. Left alone, the compiler reloads operands and spills sums.
HWY_INLINE Vector InRegister(Vector x) {
#if HWY_TARGET != HWY_EMU128 && HWY_ARCH_X86
  asm volatile("" : "+v"(x.raw));
#elif HWY_TARGET != HWY_EMU128 && HWY_ARCH_ARM_A64
  asm volatile("" : "+w"(x.raw));
#endif
  return x;
}

// Keeps the compiler from fusing the product `x` with an addition.
HWY_INLINE Vector Unfused(Vector x) {
#if HWY_TARGET == HWY_EMU128
  asm("" : "+m"(x.raw));
#endif
  return InRegister(x);
}

// How many lanes of a vector exist in memory: all of them, or an integer from 1 to kLanes.
struct Whole {};

template <class T = float>
constexpr int64_t CountOf(Whole /*count*/) {
  return kLanesOf<T>;
}
template <class T = float>
constexpr int64_t CountOf(int64_t count) {
  return count;
}

template <class T>
HWY_INLINE VectorOf<T> Read(const T* from, Whole /*count*/ = {}) {
  return hn::LoadU(hn::ScalableTag<T>(), from);
}
template <class T>
HWY_INLINE void Write(VectorOf<T> value, T* to, Whole /*count*/ = {}) {
  hn::StoreU(value, hn::ScalableTag<T>(), to);
}

// The other lanes are zero.
template <class T>
HWY_INLINE VectorOf<T> Read(const T* from, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  if (HWY_LIKELY(count == kLanesOf<T>)) return Read(from);
  HWY_ALIGN T lanes[kLanesOf<T>] = {};
  RIDGELINE_UNROLL
  for (int lane = 0; lane < kLanesOf<T> - 1; ++lane) {
    if (lane < count) lanes[lane] = from[lane];
  }
  return Read(lanes);
#else
  const hn::ScalableTag<T> tag;
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
#endif
}

template <class T>
HWY_INLINE void Write(VectorOf<T> value, T* to, int64_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
  if (HWY_LIKELY(count == kLanesOf<T>)) return Write(value, to);
  HWY_ALIGN T lanes[kLanesOf<T>];
  Write(value, lanes);
  RIDGELINE_UNROLL
  for (int lane = 0; lane < kLanesOf<T> - 1; ++lane) {
    if (lane < count) to[lane] = lanes[lane];
  }
#else
  const hn::ScalableTag<T> tag;
  hn::BlendedStore(value, hn::FirstN(tag, count), tag, to);
#endif
}

// Calls body(index, count) for each vector of `size` elements.
template <class T = float, class Body>
HWY_INLINE void ForEachVector(int64_t size, const Body& body) {
  int64_t index = 0;
  for (; index + kLanesOf<T> <= size; index += kLanesOf<T>) body(index, Whole());
  if (index < size) body(index, size - index);
}

// These keep a NaN in `x`. On x86, Highway's Min and Max give their second argument for a NaN.
constexpr bool kExtremesKeepSecond = HWY_ARCH_X86 && HWY_TARGET <= HWY_SSSE3;

template <class V>
HWY_INLINE V AtLeast(V x, V low) {
  return kExtremesKeepSecond ? hn::Max(low, x) : hn::IfThenElse(hn::Lt(x, low), low, x);
}
template <class V>
HWY_INLINE V AtMost(V x, V high) {
  return kExtremesKeepSecond ? hn::Min(high, x) : hn::IfThenElse(hn::Gt(x, high), high, x);
}

// These keep a NaN in either argument.
template <class V>
HWY_INLINE V Larger(V a, V b) {
  if constexpr (std::is_integral_v<hn::TFromV<V>>) return hn::Max(a, b);
  return hn::IfThenElse(hn::Eq(b, b), AtLeast(a, b), b);
}
template <class V>
HWY_INLINE V Smaller(V a, V b) {
  if constexpr (std::is_integral_v<hn::TFromV<V>>) return hn::Min(a, b);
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
