// The com.microsoft operators on weights of a few bits, with a scale for each block.
#include <bit>

#include "base/arithmetic.h"
#include "formats/onnx/narrow_integers.h"
#include "formats/onnx/operators/linear_quantization.h"
#include "ops/block_matmul.h"
#include "ops/gather.h"
#include "ops/indexing.h"
#include "ops/parameters.h"
#include "ops/rearrange.h"
#include "ops/window.h"

namespace ridgeline::onnx {
namespace {

int64_t BitsOf(const NodeContext& node) {
  const auto bits = node.Get<int64_t>("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) ThrowUnsupported("bits is {}, not 2, 4 or 8", bits);
  return bits;
}

int64_t SizeAttribute(const NodeContext& node, std::string_view name, int64_t fallback = 0) {
  const int64_t size = node.Get(name, fallback);
  RIDGELINE_REQUIRE(size > 0 && size <= Window::kMaxSize, "{} cannot be {}", name, size);
  return size;
}

Value* Middle(Builder& builder, int64_t bits) {
  return builder.Scalar(DataType::kU8, 1 << (bits - 1));
}

Outputs ImportMatMulNBits(NodeContext& node) {
  const BlockMatMul op(BitsOf(node), SizeAttribute(node, "block_size"), SizeAttribute(node, "K"));
  RIDGELINE_REQUIRE(op.block_size >= 16 && std::has_single_bit<uint64_t>(op.block_size),
                    "block_size must be a power of two from 16, not {}", op.block_size);
  if (node.OptionalInput(4) != nullptr) ThrowUnsupported("the input g_idx is not supported");
  const int64_t columns = SizeAttribute(node, "N");
  const int64_t blocks = CeilDivide(op.depth, op.block_size);
  const auto by_column = [&](Value* x) { return ReshapeToSizes(node, x, {columns, -1}); };
  Value* zeros = node.OptionalInput(3);
  if (zeros == nullptr) {
    zeros = ExpandTo(node, Middle(node, op.bits), node.Integers({columns, blocks}));
  } else {
    const bool packed = zeros->fact.type == DataType::kU8;
    zeros = packed ? Unpacked(node, by_column(zeros), op.bits, blocks) : by_column(zeros);
  }
  Value* x = Cast(node, node.Input(0), DataType::kF32);
  const bool is_vector = x->fact.rank() == 1;
  Value* y = node.Add(op, {is_vector ? InsertAxes(node, x, {0}) : x,
                           ReshapeToSizes(node, node.Input(1), {columns, blocks, -1}),
                           Cast(node, by_column(node.Input(2)), DataType::kF32),
                           Cast(node, zeros, DataType::kF32)});
  Term result{&node, is_vector ? RemoveAxes(node, y, {0}) : y};
  if (node.OptionalInput(5) != nullptr) result = result + InputTerm(node, 5).As(DataType::kF32);
  return {result.As(node.Input(0)->fact.type).value};
}

// Only the gathered part is unpacked and dequantised, where the axes allow that.
Outputs ImportGatherBlockQuantized(NodeContext& node) {
  Scaled in{node.Input(0), node.Input(2), node.OptionalInput(3)};
  Value* indices = Cast(node, node.Input(1), DataType::kI64);
  const size_t rank = in.x->fact.rank();
  const int64_t gather_axis = NormalizeAxis(node.Get<int64_t>("gather_axis", 0), rank);
  const int64_t axis = NormalizeAxis(node.Get<int64_t>("quantize_axis", 1), rank);
  const int64_t block = SizeAttribute(node, "block_size", 128);
  const bool gathers_first = axis != gather_axis;
  const auto gather = [&](Value* x) {
    return x != nullptr ? node.Add(Gather(gather_axis), {x, indices}) : nullptr;
  };
  if (gathers_first) in = {gather(in.x), gather(in.scale), gather(in.zero_point)};
  if (in.x->fact.type == DataType::kU8 && !WasWidened(node.Input(0)->fact.constant)) {
    const int64_t bits = BitsOf(node);
    const Shape shape = node.Input(0)->fact.KnownShape().value_or(Shape());
    if (shape.empty()) ThrowUnsupported("the data needs a fixed shape");
    const int64_t count = shape.back() * 8 / bits;
    in.x = Unpacked(node, in.x, bits, count);
    in.zero_point = in.zero_point != nullptr
                        ? Unpacked(node, in.zero_point, bits, CeilDivide(count, block))
                        : ExpandTo(node, Middle(node, bits), SizesOf(node, in.scale));
  }
  const auto added = std::ssize(indices->fact.dims()) - 1;
  Value* y = ConvertAlong(node, in, axis > gather_axis ? axis + added : axis, block,
                          [&](const Scaled& each) { return Dequantized(node, each); });
  return {Cast(node, gathers_first ? y : gather(y), node.Input(2)->fact.type)};
}

constexpr Operator kOperators[] = {
    {"GatherBlockQuantized", ImportGatherBlockQuantized, "com.microsoft"},
    {"MatMulNBits", ImportMatMulNBits, "com.microsoft"},
};

}  // namespace

std::span<const Operator> BlockWeightOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
