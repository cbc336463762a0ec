#include "ops/fourier_plan.h"

#include <algorithm>

#include "base/type_dispatch.h"
#include "ops/indexing.h"

namespace ridgeline {

FourierPlan::Signals::Signals(const Shape& shape, int64_t axis)
    : length(shape[NormalizeAxis(axis, shape.size())]),
      parts(shape.back()),
      step(ElementCount(std::span(shape).subspan(NormalizeAxis(axis, shape.size()) + 1))) {}

FourierPlan::FourierPlan(const Fourier& op, const Layout& x, const Layout& out, const Tensor& axis,
                         const Tensor* length)
    : type(x.type),
      from(x.shape, axis.ToVector<int64_t>()[0]),
      to(out.shape, axis.ToVector<int64_t>()[0]),
      count(out.size() / (to.length * to.parts)),
      length(length != nullptr ? length->ToVector<int64_t>()[0]
             : op.inverse      ? to.length
                               : from.length),
      mirrors(op.inverse && op.one_sided),
      given(std::min(from.length, mirrors ? this->length / 2 + 1 : this->length)),
      sign(op.inverse ? -1 : 1),
      scale(op.inverse ? 1 / static_cast<double>(this->length) : 1),
      fft(this->length) {}

void FourierPlan::Run(const std::byte* x, std::byte* out, int64_t begin, int64_t end,
                      Fft::Complex* work) const {
  Dispatch(FloatTypes(), type, [&]<class T>() {
    for (int64_t signal = begin; signal < end; ++signal) {
      const T* source = reinterpret_cast<const T*>(x) + from.Start(signal);
      for (int64_t i = 0; i < given; ++i) {
        work[i] = {source[i * from.step], from.parts == 2 ? sign * source[i * from.step + 1] : 0};
      }
      std::fill(work + given, work + length, 0);
      for (int64_t i = 1; mirrors && 2 * i < length; ++i) work[length - i] = std::conj(work[i]);
      const Fft::Complex* values = fft.Transform(work);
      T* target = reinterpret_cast<T*>(out) + to.Start(signal);
      for (int64_t i = 0; i < to.length; ++i) {
        target[i * to.step] = static_cast<T>(values[i].real() * scale);
        if (to.parts == 2)
          target[i * to.step + 1] = static_cast<T>(sign * values[i].imag() * scale);
      }
    }
  });
}

}  // namespace ridgeline
