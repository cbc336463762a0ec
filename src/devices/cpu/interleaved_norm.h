#pragma once

#include <cstdint>
#include <optional>

#include "devices/cpu/machine.h"
#include "devices/cpu/tail.h"
#include "ops/norm.h"

namespace ridgeline::cpu {

// Instance and group normalisation of channels-last data, where the groups are interleaved: memory
// is [images][pixels][groups][channels of a group], and each group of an image is normalised.
class InterleavedNorm {
 public:
  InterleavedNorm(const Machine& machine, Norm op);

  // The arrangement of `input`, if it lies like that.
  std::optional<HeadKernel::Arrangement> Match(const Layout& input) const;

  BoundKernel Bind(BindContext& context, const HeadKernel::Arrangement& arrangement,
                   BoundTail tail) const;

 private:
  class Bound;

  const Machine& machine_;
  Norm op_;
};

}  // namespace ridgeline::cpu
