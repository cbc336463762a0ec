#include "ops/block_matmul.h"

#include "base/arithmetic.h"
#include "base/check.h"
#include "ops/code_packing.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/parameters.h"
#include "ops/rearrange.h"

namespace ridgeline {

Value* Unpacked(Builder& builder, Value* bytes, int64_t bits, int64_t count) {
  if (bits == 8) return bytes;
  return builder.Add(UnpackCodes({int64_t{1} << bits, 1, DataType::kU8}),
                     {bytes, builder.Scalar(DataType::kI64, static_cast<double>(count))});
}

std::string BlockMatMul::Attributes() const {
  return fmt::format("bits={} block_size={} depth={}", bits, block_size, depth);
}

std::vector<Fact> BlockMatMul::Infer(Facts inputs) const {
  RequireInputCount(inputs, kInputCount, kInputCount);
  RequireType(*inputs[kCodes], DataType::kU8, "the weights");
  const Shape codes = inputs[kCodes]->KnownShape().value_or(Shape());
  const int64_t blocks = CeilDivide(depth, block_size);
  RIDGELINE_REQUIRE(codes.size() == 3 && codes[1] == blocks && codes[2] * 8 == block_size * bits,
                    "the weights {} are not {} blocks of {} codes of {} bits",
                    inputs[kCodes]->ToString(), blocks, block_size, bits);
  for (const Fact* each : inputs.subspan(kScales)) {
    RIDGELINE_REQUIRE(
        each->type == DataType::kF32 && each->KnownShape() == Shape({codes[0], blocks}),
        "{} does not have one number for each block", each->ToString());
  }
  const Fact weights{DataType::kF32, Dims{depth, codes[0]}};
  const Fact* operands[] = {inputs[kX], &weights};
  return MatMul().Infer(operands);
}

std::vector<Value*> BlockMatMul::Decompose(Builder& builder, std::span<Value* const> inputs) const {
  Value* weights =
      Cast(builder, Unpacked(builder, inputs[kCodes], bits, block_size), DataType::kF32);
  weights =
      Apply(builder, Function::kSubtract, {weights, InsertAxes(builder, inputs[kZeroPoints], {2})});
  weights =
      Apply(builder, Function::kMultiply, {weights, InsertAxes(builder, inputs[kScales], {2})});
  weights = SliceAxis(builder, ReshapeToSizes(builder, weights, {0, -1}), 1, 0, depth);
  return {builder.Add(MatMul(), {inputs[kX], PermuteAxes(builder, weights, {1, 0})})};
}

}  // namespace ridgeline
