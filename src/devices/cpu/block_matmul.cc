#include "ops/block_matmul.h"

#include <utility>

#include "devices/cpu/contraction.h"
#include "devices/cpu/kernels.h"

namespace ridgeline::cpu {
namespace {

// Each panel's blocks in turn: a row of scales, a row of zero points, and rows of words.
std::shared_ptr<float> PackCodes(const Machine& machine, const CodedForm& form, const Node& node) {
  const auto constant = [&](size_t input) {
    return node.inputs[input]->fact.constant.Contiguous();
  };
  const Tensor parts[] = {constant(BlockMatMul::kScales), constant(BlockMatMul::kZeroPoints),
                          constant(BlockMatMul::kCodes)};
  const Simd& simd = machine.simd;
  const int64_t columns = parts[0].shape()[0];
  const int64_t blocks = parts[0].shape()[1];
  auto packed = AllocateWeights(machine, RoundUp(columns, simd.lanes) * form.ColumnSize());
  machine.pool.ParallelFor(CeilDivide(columns, simd.panel_columns), [&](int64_t panel, int) {
    const int64_t column = panel * simd.panel_columns;
    const int64_t count = std::min(simd.panel_columns, columns - column);
    const int64_t width = RoundUp(count, simd.lanes);
    float* to = packed.get() + column * form.ColumnSize();
    if (count < width) std::fill_n(to, width * form.ColumnSize(), 0.0F);
    for (int64_t block = 0; block < blocks; ++block) {
      for (const Tensor& part : parts) {
        const int64_t words = &part == &parts[2] ? form.block_size * form.bits / 32 : 1;
        simd.transpose(sizeof(float),
                       part.raw_data() + (column * blocks + block) * words * sizeof(float),
                       blocks * words, reinterpret_cast<std::byte*>(to), width, count, words);
        to += words * width;
      }
    }
  });
  return packed;
}

class BlockMatMulKernel final : public HeadKernel {
 public:
  BlockMatMulKernel(const Machine& machine, const Node& node) : machine_(machine) {
    const BlockMatMul& op = *HeadOf(node).As<BlockMatMul>();
    packed_.coded = {op.bits, op.block_size, op.depth};
    packed_.data = PackCodes(machine, *packed_.coded, node);
  }

  std::string Name() const override { return std::to_string(packed_.coded->bits) + "-bit matmul"; }
  bool Reads(size_t input) const override {
    return input == 0 || input >= BlockMatMul::kInputCount;
  }
  bool SharesBindings() const override { return true; }
  const void* Packed() const override { return &packed_; }
  Arrangement Arrange(const BindContext& /*context*/, size_t rank) const override {
    return {RowMajorOrder(rank)};
  }

  BoundKernel Bind(BindContext& context, const Shape& shape, BoundTail tail) const override {
    const Layout x = context.RequireOrder(0, RowMajorOrder(shape.size()));
    Contraction contraction(machine_, context, packed_,
                            DescribeProducts(x, {x.shape.back(), shape.back()}, shape),
                            std::move(tail));
    return [contraction = std::move(contraction)](const Invocation& invocation) {
      const auto& own = *static_cast<const PackedWeights*>(invocation.packed);
      contraction.Run(invocation, invocation.Input<float>(0), own.data.get(), own);
    };
  }

 private:
  const Machine& machine_;
  PackedWeights packed_;
};

}  // namespace

std::unique_ptr<HeadKernel> CompileBlockMatMul(const Machine& machine, const Node& node) {
  return std::make_unique<BlockMatMulKernel>(machine, node);
}

}  // namespace ridgeline::cpu
