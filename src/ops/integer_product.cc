#include "ops/integer_product.h"

#include "ops/block_function.h"
#include "ops/evaluate.h"
#include "ops/matmul.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

void RequireOperand(const Fact& x, const Fact& zero, const Dim& channels) {
  RIDGELINE_REQUIRE(NarrowTypes::Contains(x.type), "input {} must be integers of 8 or 16 bits",
                    x.ToString());
  RequireType(zero, x.type, "the zero point");
  if (!zero.shape) return;
  const Dim count = Product(zero.dims());
  RIDGELINE_REQUIRE(zero.rank() <= 1 && (count == 1 || !Conflict(count, channels)),
                    "{} cannot have the zero points {}", x.ToString(), zero.ToString());
}

// Each zero point serves `run` neighbouring elements. Sums of fewer than 2^21 products of the
// results are exact.
Tensor Centered(const Tensor& x, const Tensor& zero, int64_t run) {
  const Tensor zeros = Converted(zero, DataType::kF64);
  Tensor result = Converted(x, DataType::kF64);
  const std::span values(result.data<double>(), result.size());
  const std::span offsets(zeros.data<double>(), zeros.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] -= offsets[i / run % offsets.size()];
  return result;
}

}  // namespace

std::vector<Fact> IntegerProduct::Infer(Facts inputs) const {
  RequireInputCount(inputs, kInputCount, kInputCount);
  const Fact x{DataType::kF64, inputs[kX]->shape};
  const Fact weights{DataType::kF64, inputs[kWeights]->shape};
  const Fact* operands[] = {&x, &weights};
  Fact result = (conv ? conv->Infer(operands) : MatMul().Infer(operands)).front();
  RequireOperand(*inputs[kX], *inputs[kXZero], 1);
  RequireOperand(*inputs[kWeights], *inputs[kWeightZero],
                 result.shape ? result.dims().end()[ChannelAxis()] : Dim::Unknown());
  const bool bytes = SizeOf(inputs[kX]->type) == 1 && SizeOf(inputs[kWeights]->type) == 1;
  result.type = bytes ? DataType::kI32 : DataType::kI64;
  return {std::move(result)};
}

void IntegerProduct::Compute(std::span<const Tensor> inputs,
                             std::span<const Tensor> outputs) const {
  const Tensor& weights = inputs[kWeights];
  const Tensor operands[] = {
      Centered(inputs[kX], inputs[kXZero], 1),
      Centered(weights, inputs[kWeightZero], conv ? weights.size() / weights.shape()[0] : 1)};
  const Tensor sums = (conv ? Evaluate(*conv, operands) : Evaluate(MatMul(), operands)).front();
  const Tensor wide = Converted(sums, DataType::kI64);
  CastElements(wide.raw_data(), wide.type(), outputs[0].raw_data(), outputs[0].type(), wide.size());
}

}  // namespace ridgeline
