// A matmul or conv of two dequantised tensors becomes an integer product, times their scales.
#include <algorithm>

#include "ops/block_function.h"
#include "ops/elementwise.h"
#include "ops/integer_product.h"
#include "ops/matmul.h"
#include "ops/quantize.h"
#include "passes/channelwise.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ridgeline {
namespace {

struct Operand {
  Value* integers;
  Channelwise scale;
  Value* zero_point;
};

// Its parameters may vary only along `axis`.
std::optional<Operand> OperandOf(const Value* real, int64_t axis, Builder& builder) {
  if (real->MadeBy<Dequantize>() == nullptr) return std::nullopt;
  Value* x = InputOf(real);
  const auto scale = Channelwise::Of(InputOf(real, Quantize::kScale), x);
  const auto zero = Channelwise::Of(InputOf(real, Quantize::kZeroPoint), x);
  if (!scale || !zero || !NarrowTypes::Contains(x->fact.type)) return std::nullopt;
  if ((!scale->uniform() && scale->axis != axis) || (!zero->uniform() && zero->axis != axis)) {
    return std::nullopt;
  }
  const Tensor zeros = Tensor::From({std::ssize(zero->values)}, zero->values);
  return Operand{x, *scale, builder.Constant(Converted(zeros, x->fact.type))};
}

// Other weights stay floats, since no processor multiplies 17 bits faster.
bool FitsHalves(const Operand& weights) {
  const DataType type = weights.integers->fact.type;
  const std::vector<double> zeros =
      Converted(weights.zero_point->fact.constant, DataType::kF64).ToVector<double>();
  const double middle = type == DataType::kU16 ? 32768 : 0;
  return SizeOf(type) == 1 || std::ranges::count(zeros, middle) == std::ssize(zeros);
}

Value* Multiply(Value* value, Builder& builder) {
  const auto* conv = value->MadeBy<Conv>();
  if (conv == nullptr && value->MadeBy<MatMul>() == nullptr) return nullptr;
  const IntegerProduct op(conv != nullptr ? std::optional(*conv) : std::nullopt);
  const auto x = OperandOf(InputOf(value, 0), 0, builder);
  const auto weights =
      OperandOf(InputOf(value, 1), op.ChannelAxis() - (conv != nullptr ? 1 : 0), builder);
  if (!x || !weights || !FitsHalves(*weights)) return nullptr;
  Value* sums =
      builder.Add(op, {x->integers, weights->integers, x->zero_point, weights->zero_point});
  const Channelwise scale = x->scale * weights->scale;
  Shape shape(scale.uniform() ? 0 : -op.ChannelAxis(), 1);
  if (!scale.uniform()) shape[0] = std::ssize(scale.values);
  Value* factor = builder.Constant(Converted(Tensor::From(shape, scale.values), DataType::kF32));
  return Apply(builder, Function::kMultiply, {Cast(builder, sums, DataType::kF32), factor});
}

}  // namespace

void MultiplyIntegers(Graph& graph) { RewriteValues(graph, &Multiply); }

}  // namespace ridgeline
