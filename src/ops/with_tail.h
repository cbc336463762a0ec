#pragma once

#include <memory>
#include <utility>

#include "graph/graph.h"
#include "ops/expression.h"

namespace ridgeline {

// out = tail(head(inputs...), operands...): an op and the elementwise work after it (bias,
// residual, activation), which a device applies while the result is still in its cache.
//
// The first `head_inputs` inputs are the head's. Input 0 of the tail is the head's one output,
// and input i is node input head_inputs + i - 1. Broadcasting is as in the decomposition, so an
// operand may turn out larger than the head's output.
class WithTail final : public FusedOp {
 public:
  WithTail(std::shared_ptr<const Op> head, size_t head_inputs, Expression tail)
      : head(std::move(head)), head_inputs(head_inputs), tail(std::move(tail)) {}

  std::string_view Name() const override { return head->Name(); }
  std::string Attributes() const override;
  std::vector<Fact> Infer(Facts inputs) const override;
  std::vector<Value*> Decompose(Builder& builder, std::span<Value* const> inputs) const override;

  std::shared_ptr<const Op> head;  // A product, a convolution or a Norm.
  size_t head_inputs;
  Expression tail;  // Its result has the type of the head's output, unless that is integers.
};

// The node's op or, if that is a WithTail, its head.
inline const Op& HeadOf(const Node& node) {
  const auto* tailed = node.op->As<WithTail>();
  return tailed != nullptr ? *tailed->head : *node.op;
}

}  // namespace ridgeline
