#include "devices/cpu/simd/algebra.h"

#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/algebra.cc"
#include <hwy/foreach_target.h>

#include "devices/cpu/simd/vector-inl.h"
#include "ops/hypercomplex.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

// Lane p of a number gets the sum over i of +-a[i] * b[i ^ p], so the parts never leave their
// order.
template <class T, int kDimension>
class Shuffled {
 public:
  HWY_INLINE Shuffled() {
    for (int i = 0; i < kDimension; ++i) {
      hwy::MakeSigned<T> repeated[kLanesOf<T>];
      hwy::MakeSigned<T> exchanged[kLanesOf<T>];
      T signs[kLanesOf<T>];
      for (int lane = 0; lane < kLanesOf<T>; ++lane) {
        repeated[lane] = lane - lane % kDimension + i;
        exchanged[lane] = lane ^ i;
        signs[lane] = UnitProductIsNegative(i, i ^ (lane % kDimension)) ? -0.0 : 0.0;
      }
      repeat_[i] = hn::SetTableIndices(Tag(), repeated);
      exchange_[i] = hn::SetTableIndices(Tag(), exchanged);
      signs_[i] = Read(signs);
    }
  }

  HWY_INLINE VectorOf<T> Product(VectorOf<T> a, VectorOf<T> b) const {
    VectorOf<T> sum = hn::Mul(hn::TableLookupLanes(a, repeat_[0]), b);
    RIDGELINE_UNROLL
    for (int i = 1; i < kDimension; ++i) {
      sum = hn::MulAdd(hn::TableLookupLanes(a, repeat_[i]),
                       hn::Xor(hn::TableLookupLanes(b, exchange_[i]), signs_[i]), sum);
    }
    return sum;
  }

 private:
  using Tag = hn::ScalableTag<T>;
  using Indices = decltype(hn::SetTableIndices(Tag(), static_cast<hwy::MakeSigned<T>*>(nullptr)));

  Indices repeat_[kDimension];
  Indices exchange_[kDimension];
  VectorOf<T> signs_[kDimension];
};

template <class T, int kDimension>
void MultiplyNumbers(const void* a_data, int64_t a_step, const void* b_data, int64_t b_step,
                     void* out_data, int64_t count) {
  const auto* a = static_cast<const T*>(a_data);
  const auto* b = static_cast<const T*>(b_data);
  auto* out = static_cast<T*>(out_data);
  if constexpr (kLanesOf<T> < kDimension) {
    for (int64_t i = 0; i < count; ++i) {
      HypercomplexProduct<kDimension>(a + i * a_step, b + i * b_step, out + i * kDimension);
    }
  } else {
    static const Shuffled<T, kDimension> kShuffled;
    const Shuffled<T, kDimension> shuffled = kShuffled;
    T repeated[2][kLanesOf<T>];
    for (int lane = 0; (a_step == 0 || b_step == 0) && lane < kLanesOf<T>; ++lane) {
      repeated[0][lane] = a[lane % kDimension];
      repeated[1][lane] = b[lane % kDimension];
    }
    if (a_step == 0) a = repeated[0];
    if (b_step == 0) b = repeated[1];
    const int64_t a_mask = a_step == 0 ? 0 : -1;
    const int64_t b_mask = b_step == 0 ? 0 : -1;
    ForEachVector<T>(
        count * kDimension, [&](int64_t i, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
          Write(shuffled.Product(Read(a + (i & a_mask), lanes), Read(b + (i & b_mask), lanes)),
                out + i, lanes);
        });
  }
}

template <class T, int kDimension>
void Conjugate(const void* x, int64_t /*step*/, const void* /*b*/, int64_t /*b_step*/, void* out,
               int64_t count) {
  T signs[kLanesOf<T> + kDimension];
  for (int lane = 0; lane < std::ssize(signs); ++lane)
    signs[lane] = lane % kDimension == 0 ? 0.0 : -0.0;
  ForEachVector<T>(count * kDimension, [&](int64_t i, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    Write(hn::Xor(Read(static_cast<const T*>(x) + i, lanes), Read(signs + i % kDimension)),
          static_cast<T*>(out) + i, lanes);
  });
}

// The parts are divided by the largest, so that their squares neither overflow nor vanish.
template <class T, int kDimension>
HWY_INLINE VectorOf<T> Magnitudes(const T* numbers) {
  const hn::ScalableTag<T> tag;
  VectorOf<T> parts[kDimension];
  if constexpr (kDimension == 2) {
    hn::LoadInterleaved2(tag, numbers, parts[0], parts[1]);
  } else {
    hn::LoadInterleaved4(tag, numbers, parts[0], parts[1], parts[2], parts[3]);
  }
  VectorOf<T> largest = hn::Zero(tag);
  VectorOf<T> squares = hn::Zero(tag);
  RIDGELINE_UNROLL
  for (const VectorOf<T>& part : parts) largest = Larger(largest, hn::Abs(part));
  RIDGELINE_UNROLL
  for (const VectorOf<T>& part : parts) {
    const VectorOf<T> share =
        hn::IfThenElse(hn::Eq(hn::Abs(part), largest), hn::Set(tag, 1), hn::Div(part, largest));
    squares = hn::MulAdd(share, share, squares);
  }
  return hn::Mul(largest, hn::Sqrt(squares));
}

template <class T, int kDimension>
void Magnitude(const void* x, int64_t /*step*/, const void* /*b*/, int64_t /*b_step*/, void* out,
               int64_t count) {
  ForEachVector<T>(count, [&](int64_t i, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    const T* numbers = static_cast<const T*>(x) + i * kDimension;
    T padded[kLanesOf<T> * kDimension];
    if (CountOf<T>(lanes) < kLanesOf<T>) {
      std::fill(std::copy_n(numbers, CountOf<T>(lanes) * kDimension, padded), std::end(padded), 0);
      numbers = padded;
    }
    Write(Magnitudes<T, kDimension>(numbers), static_cast<T*>(out) + i, lanes);
  });
}

template <class T, int kDimension>
constexpr AlgebraKernels kKernels = {MultiplyNumbers<T, kDimension>, Conjugate<T, kDimension>,
                                     Magnitude<T, kDimension>};

AlgebraKernels FindKernels(DataType type, int64_t dimension) {
  if (type == DataType::kF32) return dimension == 2 ? kKernels<float, 2> : kKernels<float, 4>;
  return dimension == 2 ? kKernels<double, 2> : kKernels<double, 4>;
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddAlgebraKernels<HWY_TARGET>(Simd& simd) {
  simd.find_algebra_kernels = HWY_NAMESPACE::FindKernels;
}
