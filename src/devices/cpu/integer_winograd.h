// Exact 3 x 3 convolution of bytes by Winograd's F(4, 3), with a quarter of the multiplications.
//
// Transformed bytes fit int16, and so do the weights once their transform is scaled by 24 on each
// axis to make it whole. Everything after that is modulo 2^32. Dividing by 24^2 costs the top six
// bits, so the weights must prove that no sum needs more than 26.
#pragma once

#include <memory>

#include "devices/cpu/integer_contraction.h"

namespace ridgeline::cpu {

class IntegerWinograd {
 public:
  // Null where a direct convolution is the only way, or the faster one. `image` is input 0.
  static std::unique_ptr<IntegerWinograd> Make(const Machine& machine, const Conv& op,
                                               const Fact& image, const Tensor& weights,
                                               const Tensor& zeros);

  BoundKernel Bind(BindContext& context, SumsTarget target) const;

 private:
  class Bound;

  IntegerWinograd(const Machine& machine, Window window, const Shape& weights);

  bool Pack(const Tensor& weights, const Tensor& zeros);

  const Machine& machine_;
  Window window_;
  int64_t filters_;
  int64_t channels_;
  int64_t words_;                    // That the channels fill.
  std::shared_ptr<int32_t> packed_;  // [panel][position][word][column].
};

}  // namespace ridgeline::cpu
