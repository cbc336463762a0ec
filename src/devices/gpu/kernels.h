// The kernels of OpenCL and CUDA devices. Each reads its inputs in whatever strides they have.
#pragma once

#include <memory>
#include <utility>

#include "devices/gpu/expression_source.h"
#include "ops/with_tail.h"

namespace ridgeline::gpu {

// Computes one op, and hands each result to a sink.
class Head {
 public:
  virtual ~Head() = default;

  // As for a Kernel.
  virtual std::string Name() const = 0;
  virtual bool Reads(size_t /*input*/) const { return true; }

  // If not, a tail is a second kernel.
  virtual bool TakesTail() const { return true; }
  // The memory order of its result.
  virtual Axes Order(const BindContext& context, size_t rank) const = 0;
  virtual BoundKernel Bind(BindContext& context, const Sink& sink) const = 0;
};

std::unique_ptr<Kernel> AttachTail(const Target& target, const Node& node,
                                   std::unique_ptr<Head> head);

// The two have one shape.
BoundKernel BindCopy(const Target& target, const Operand& from, const Operand& to);

// For a product that has nothing to sum.
BoundKernel BindZeros(const Target& target, const Sink& sink);

// Products and convolutions, of floats or integers.
std::unique_ptr<Head> CompileProduct(const Target& target, const Node& node);

// A kernel that is one function of its op. `code` is finished by the caller.
using Emitter = void (*)(KernelSource& code, BindContext& context, const Op& op, size_t inputs,
                         const Sink& sink);
#define RIDGELINE_EMITTER(name)                                                      \
  void name(KernelSource& code, BindContext& context, [[maybe_unused]] const Op& op, \
            [[maybe_unused]] size_t inputs, const Sink& sink)

// One thread for each result.
RIDGELINE_EMITTER(EmitElementwise);
RIDGELINE_EMITTER(EmitGather);
RIDGELINE_EMITTER(EmitGatherAt);
RIDGELINE_EMITTER(EmitPad);
RIDGELINE_EMITTER(EmitResize);
RIDGELINE_EMITTER(EmitPool);
RIDGELINE_EMITTER(EmitCumulative);
RIDGELINE_EMITTER(EmitRescale);
RIDGELINE_EMITTER(EmitLookup);
// One thread or one group for each row.
RIDGELINE_EMITTER(EmitReduce);
RIDGELINE_EMITTER(EmitSoftmax);
RIDGELINE_EMITTER(EmitNorm);
RIDGELINE_EMITTER(EmitIntegerSoftmax);
RIDGELINE_EMITTER(EmitIntegerNorm);

BoundKernel BindConcat(const Target& target, BindContext& context, const Op& op, size_t inputs,
                       const Operand& output);

BoundKernel BindFourier(const Target& target, BindContext& context, const Op& op, size_t inputs,
                        const Operand& output);

// For a Scatter that adds, to the slices that tuples on the first axes name.
BoundKernel BindScatterAdd(const Target& target, BindContext& context, const Operand& output);

// For the sink's output, in its memory order.
inline Position ForEachResult(KernelSource& code, const Sink& sink) {
  return code.ForEachElement(sink.output.layout.shape, MemoryOrder(sink.output.layout));
}

// Counts an index from the start. One that is out of range fails the run.
std::string CheckedIndex(KernelSource& code, BindContext& context, const std::string& index,
                         int64_t size);

// The sum of each coordinate times its stride. The compiler is told if channels are adjacent.
std::string OffsetAt(KernelSource& code, const std::vector<std::string>& coordinates,
                     const Strides& strides);

}  // namespace ridgeline::gpu
