#pragma once

#include <memory>
#include <string>
#include <utility>

#include "devices/cpu/machine.h"

namespace ridgeline::cpu {

// A kernel that prepares nothing before it is bound: it is just a function of the op.
template <class CoreOp>
class SimpleKernel final : public Kernel {
 public:
  using Binder = BoundKernel (*)(const Machine& machine, const CoreOp& op, size_t input_count,
                                 BindContext& context);

  SimpleKernel(const Machine& machine, const Node& node, Binder binder)
      : machine_(machine),
        op_(*node.op->As<CoreOp>()),
        input_count_(node.inputs.size()),
        binder_(binder) {}

  std::string Name() const override { return std::string(op_.Name()); }
  bool SharesBindings() const override { return true; }

  BoundKernel Bind(BindContext& context) const override {
    return binder_(machine_, op_, input_count_, context);
  }

 private:
  const Machine& machine_;
  CoreOp op_;
  size_t input_count_;
  Binder binder_;
};

// Binds a function of single elements of input 0, which takes `vector_cycles` for a vector of them.
// The output gets the input's memory order. Returns the count of elements, and the cycles of each.
inline std::pair<int64_t, double> BindInMemoryOrder(const Machine& machine, BindContext& context,
                                                    double vector_cycles) {
  const Axes order = MemoryOrder(context.Input(0));
  const int64_t size = context.RequireOrder(0, order).size();
  context.SetOutputOrder(0, order);
  const double cycles = vector_cycles / static_cast<double>(machine.simd.lanes);
  machine.OfferBands(context, size, cycles).ReadByRows(0);
  return {size, cycles};
}

}  // namespace ridgeline::cpu
