// Combining the elements of a dense row, of any type.
#if defined(RIDGELINE_FOLD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGELINE_FOLD_INL_H_
#undef RIDGELINE_FOLD_INL_H_
#else
#define RIDGELINE_FOLD_INL_H_
#endif

#include "devices/cpu/simd/vector-inl.h"
#include "ops/extremes.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {

struct Summing {
  template <class T>
  static constexpr T kIdentity = 0;

  template <class V>
  HWY_INLINE V operator()(V a, V b) const {
    return hn::Add(a, b);
  }
};

struct Maximizing {
  template <class T>
  static constexpr T kIdentity = Lowest<T>();

  template <class V>
  HWY_INLINE V operator()(V a, V b) const {
    return Larger(a, b);
  }
};

struct Minimizing {
  template <class T>
  static constexpr T kIdentity = Highest<T>();

  template <class V>
  HWY_INLINE V operator()(V a, V b) const {
    return Smaller(a, b);
  }
};

struct Unchanged {
  template <class V>
  HWY_INLINE V operator()(V x) const {
    return x;
  }
};

// Combines the lanes, half with half.
template <class Combine, class Tag>
HWY_INLINE hn::TFromD<Tag> Across(Tag /*tag*/, hn::Vec<Tag> lanes) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (hn::MaxLanes(Tag()) > 1) {
    const hn::Half<Tag> half;
    return Across<Combine>(half, Combine()(hn::LowerHalf(half, lanes), hn::UpperHalf(half, lanes)));
  }
#endif
  return hn::GetLane(lanes);
}

// Lane i of the result combines all the lanes of vectors[i].
template <int kCount = kLanes, class Combine>
HWY_INLINE Vector ReduceEach(const Vector* vectors, [[maybe_unused]] const Combine& combine) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kCount > 1) {
    const Vector low = ReduceEach<kCount / 2>(vectors, combine);
    const Vector high = ReduceEach<kCount / 2>(vectors + kCount / 2, combine);
    return combine(hn::ConcatEven(Floats(), high, low), hn::ConcatOdd(Floats(), high, low));
  }
#endif
  return vectors[0];
}

// Combines transform(vector) over a row, lane by lane. Four chains hide the latency, and chunks
// keep the rounding error of a long sum small.
template <class Combine, class T, class Transform>
HWY_INLINE VectorOf<T> FoldLanes(const T* in, int64_t count, const Transform& transform) {
  constexpr int64_t kStep = kLanesOf<T>;
  constexpr int64_t kChunk = 256 * kStep;
  const hn::ScalableTag<T> tag;
  const Combine combine;
  const VectorOf<T> identity = hn::Set(tag, Combine::template kIdentity<T>);
  VectorOf<T> total = identity;
  int64_t i = 0;
  while (i + 4 * kStep <= count) {
    const int64_t end = std::min(count, i + kChunk);
    VectorOf<T> chains[4] = {identity, identity, identity, identity};
    for (; i + 4 * kStep <= end; i += 4 * kStep) {
      RIDGELINE_UNROLL
      for (int chain = 0; chain < 4; ++chain) {
        chains[chain] = combine(chains[chain], transform(Read(in + i + chain * kStep)));
      }
    }
    total = combine(total, combine(combine(chains[0], chains[1]), combine(chains[2], chains[3])));
  }
  for (; i + kStep <= count; i += kStep) total = combine(total, transform(Read(in + i)));
  if (i < count) {
    const VectorOf<T> rest = transform(Read(in + i, count - i));
    total = combine(total, hn::IfThenElse(hn::FirstN(tag, count - i), rest, identity));
  }
  return total;
}

template <class Combine, class T, class Transform = Unchanged>
HWY_INLINE T Fold(const T* in, int64_t count, const Transform& transform = {}) {
  return Across<Combine>(hn::ScalableTag<T>(), FoldLanes<Combine>(in, count, transform));
}

}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
