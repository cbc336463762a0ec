#include <utility>

#include "devices/cpu/contraction.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/packing.h"
#include "devices/cpu/unpacked_matmul.h"

namespace ridgeline::cpu {
namespace {

class MatMulKernel final : public HeadKernel {
 public:
  MatMulKernel(const Machine& machine, const Tensor& b) : machine_(machine) {
    if (!b.defined() || b.type() != DataType::kF32 || b.shape().end()[-2] <= kMaxUnpackedDepth)
      return;
    packed_ = PackWeights(machine, b, b.layout(), 1, b.shape().end()[-2]);
  }

  std::string Name() const override {
    return packed_.data ? std::string(packed_.FormName("packed")) + " matmul" : "matmul";
  }
  bool Reads(size_t input) const override { return input != 1 || !packed_.data; }
  bool SharesBindings() const override { return true; }
  const void* Packed() const override { return &packed_; }
  Arrangement Arrange(const BindContext& /*context*/, size_t rank) const override {
    return {RowMajorOrder(rank)};
  }

  BoundKernel Bind(BindContext& context, const Shape& shape, BoundTail tail) const override {
    if (!packed_.data && PrefersUnpacked(machine_, context, shape)) {
      return BindUnpackedMatMul(machine_, context, shape, std::move(tail));
    }
    Layout a = context.Input(0);
    if (a.shape.back() > 1 && a.strides.back() != 1) {
      a = context.RequireOrder(0, RowMajorOrder(a.rank()));
    }
    const Layout b = context.Input(1);
    Contraction contraction(machine_, context, packed_, DescribeProducts(a, b.shape, shape),
                            std::move(tail), packed_.data ? nullptr : &b);
    if (contraction.packs_panels()) {
      return [contraction = std::move(contraction)](const Invocation& invocation) {
        contraction.Run(invocation, invocation.Input<float>(0), invocation.Input<float>(1), {});
      };
    }
    if (packed_.data && b.rank() == 2) {
      BandOffer& offer = contraction.OfferBands(context, packed_, 1);
      if (a.IsRowMajor()) offer.ReadByRows(0);
    }
    return [operand = PackedOperand(machine_, context, packed_.data.get(), b, 1),
            contraction = std::move(contraction)](const Invocation& invocation) {
      const auto& own = *static_cast<const PackedWeights*>(invocation.packed);
      contraction.Run(invocation, invocation.Input<float>(0),
                      own.data ? own.data.get() : operand.Get(invocation), own);
    };
  }

 private:
  const Machine& machine_;
  PackedWeights packed_;
};

}  // namespace

std::unique_ptr<HeadKernel> CompileMatMul(const Machine& machine, const Node& node) {
  if (node.inputs[0]->fact.type != DataType::kF32) RequireBuilt(BuildPart::kKernel, "wide_matmul");
  return std::make_unique<MatMulKernel>(machine, node.inputs[1]->fact.constant);
}

}  // namespace ridgeline::cpu
