#pragma once

#include <cstddef>
#include <vector>

#include "devices/cpu/block_program.h"
#include "devices/cpu/machine.h"

namespace ridgeline::cpu {

// The input, broadcast to `shape`. It is copied if need be, so that its stride is 0 or 1 on the
// innermost axis of `order` that has more than one element.
Layout RequireDenseOrRepeated(BindContext& context, size_t index, const Shape& shape,
                              const Axes& order);

// A program over whole tensors.
class BoundElementwise {
 public:
  // The inputs are as RequireDenseOrRepeated gives them for the order of `output`, which is dense.
  BoundElementwise(const Machine& machine, const BlockProgram& program,
                   const std::vector<Layout>& inputs, const Layout& output);

  // The rows of a band, if there is one, are single elements.
  void Run(const std::byte* const* inputs, std::byte* output, const Band* band) const;

 private:
  const Machine& machine_;
  const BlockProgram& program_;
  BlockGrid grid_;  // Over the inputs and then the output, as is the next.
  std::vector<int64_t> element_sizes_;
};

}  // namespace ridgeline::cpu
