#include <utility>

#include "devices/cpu/contraction.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/packing.h"
#include "devices/cpu/unpacked_matmul.h"

namespace ridgeline::cpu {
namespace {

// One product for each matrix of the output, or a single tall one if they all share `b`.
ContractionShape DescribeProducts(const Layout& a, const Shape& b_shape, const Shape& shape) {
  Shape a_shape = shape;
  a_shape.back() = a.shape.back();
  ContractionShape result{.row_sizes = {shape.begin(), shape.end() - 1},
                          .row_strides = BroadcastStrides(a, a_shape),
                          .segment_offsets = {0},
                          .segment_length = a.shape.back(),
                          .columns = shape.back(),
                          .output_stride = shape.back()};
  result.row_strides.pop_back();
  const Layout b_matrices = Layout::RowMajor(a.type, {b_shape.begin(), b_shape.end() - 2});
  if (b_matrices.size() == 1) {
    result.products = {{}};
    return result;
  }
  const Shape batch(shape.begin(), shape.end() - 2);
  const Strides b_strides = BroadcastStrides(b_matrices, batch);
  const int64_t rows = result.row_sizes.back();
  for (int64_t index = 0, count = ElementCount(batch); index < count; ++index) {
    result.products.push_back({OffsetOf(index, batch, result.row_strides),
                               OffsetOf(index, batch, b_strides), index * rows, 0});
  }
  result.row_sizes = {rows};
  result.row_strides = {result.row_strides.back()};
  return result;
}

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
                            std::move(tail));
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
  return std::make_unique<MatMulKernel>(machine, node.inputs[1]->fact.constant);
}

}  // namespace ridgeline::cpu
