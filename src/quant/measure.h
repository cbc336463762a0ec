// How a quantised tensor compares with the float model's.
#pragma once

#include <cstdint>

#include "quant/format.h"

namespace ridgeline::quant {

class Agreement {
 public:
  // Both are row-major floats. Elements that are not finite in `exact`, and masks, do not count.
  void Add(const Tensor& exact, const Tensor& rounded);
  double Snr() const;

 private:
  double signal_ = 0;
  double noise_ = 0;
};

// The elements of the row-major float32 `exact` that would round to outside the format.
int64_t CountSaturated(const Tensor& exact, const Format& format);

}  // namespace ridgeline::quant
