// Rescale and Quantize as steps of their own.
#include "devices/cpu/kernels.h"
#include "devices/cpu/rescaler.h"
#include "devices/cpu/simple_kernel.h"
#include "ops/block_function.h"
#include "ops/quantize.h"

namespace ridgeline::cpu {
namespace {

class RescaleKernel final : public Kernel {
 public:
  RescaleKernel(const Machine& machine, const Node& node)
      : machine_(machine),
        axis_(node.op->As<Rescale>()->axis),
        adds_(node.inputs.size() > Rescale::kOther),
        rescaler_(machine, *node.op->As<Rescale>(),
                  node.inputs[Rescale::kParameters]->fact.constant, node.inputs[0]->fact.type,
                  adds_ ? node.inputs.back()->fact.type : DataType::kUndefined) {}

  std::string Name() const override { return "rescale"; }
  bool Reads(size_t input) const override { return input != Rescale::kParameters; }

  // With uniform parameters, a row is one element.
  BoundKernel Bind(BindContext& context) const override {
    const Layout x = context.Input(0);
    Axes order = MemoryOrder(x);
    if (!rescaler_.uniform()) {
      std::erase(order, std::ssize(x.shape) + axis_);
      order.push_back(std::ssize(x.shape) + axis_);
    }
    context.RequireOrder(0, order);
    if (adds_) context.RequireOrder(Rescale::kOther, order);
    context.SetOutputOrder(0, order);
    const int64_t width = rescaler_.uniform() ? 1 : x.shape.end()[axis_];
    const int64_t rows = x.size() / width;
    const double cycles = static_cast<double>(4 * width) / static_cast<double>(machine_.simd.lanes);
    BandOffer& offer = machine_.OfferBands(context, rows, cycles);
    offer.ReadByRows(0);
    if (adds_) offer.ReadByRows(Rescale::kOther);
    return [this, type = x.type, width, rows, cycles](const Invocation& invocation) {
      machine_.ForRows(invocation, rows, cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
        const int64_t columns = rescaler_.uniform() ? kMaxPanelColumns : width;
        const int64_t whole = (end - begin) * width / columns;
        RunBlock(invocation, type, begin * width, whole, columns);
        RunBlock(invocation, type, begin * width + whole * columns, 1,
                 (end - begin) * width % columns);
      });
    };
  }

 private:
  void RunBlock(const Invocation& invocation, DataType type, int64_t start, int64_t rows,
                int64_t columns) const {
    rescaler_.Run(rescaler_.At(type, invocation.inputs[0] + start * SizeOf(type), columns,
                               adds_ ? invocation.inputs[Rescale::kOther] : nullptr,
                               invocation.outputs[0], columns, start),
                  rows, 0, columns);
  }

  const Machine& machine_;
  int64_t axis_;
  bool adds_;
  Rescaler rescaler_;
};

BoundKernel BindQuantize(const Machine& machine, const Quantize& /*op*/, size_t /*input_count*/,
                         BindContext& context) {
  const auto [size, cycles] = BindInMemoryOrder(machine, context, 4);
  return [&machine, size = size, cycles = cycles,
          type = context.Output(0).type](const Invocation& invocation) {
    int32_t zero_point = 0;
    CastElements(invocation.inputs[Quantize::kZeroPoint], type, &zero_point, DataType::kI32, 1);
    machine.ForRows(invocation, size, cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
      machine.simd.integer->quantize(invocation.Input<float>(0) + begin, end - begin,
                                     *invocation.Input<float>(Quantize::kScale), zero_point, type,
                                     invocation.outputs[0] + begin * SizeOf(type));
    });
  };
}

}  // namespace

std::unique_ptr<Kernel> CompileRescale(const Machine& machine, const Node& node) {
  return std::make_unique<RescaleKernel>(machine, node);
}

std::unique_ptr<Kernel> CompileQuantize(const Machine& machine, const Node& node) {
  return std::make_unique<SimpleKernel<Quantize>>(machine, node, BindQuantize);
}

}  // namespace ridgeline::cpu
