// A matmul, conv or hypercomplex product of two dequantised tensors becomes an integer product,
// times their scales.
#include <algorithm>

#include "ops/algebra.h"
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

Value* MultiplyNumbers(Value* value, Builder& builder) {
  const auto a = OperandOf(InputOf(value, 0), 0, builder);
  const auto b = OperandOf(InputOf(value, 1), 0, builder);
  if (!a || !b || value->fact.type != DataType::kF32) return nullptr;
  const DataType wide = WidenedType(a->integers->fact.type, b->integers->fact.type);
  const bool has_zeros =
      a->zero_point->fact.KnownScalar() != 0.0 || b->zero_point->fact.KnownScalar() != 0.0;
  const auto centered = [&](const Operand& x) {
    if (!has_zeros) return x.integers;
    return Apply(builder, Function::kSubtract,
                 {Cast(builder, x.integers, wide), Cast(builder, x.zero_point, wide)});
  };
  Value* sums = builder.AddNode(value->producer->op, {centered(*a), centered(*b)}).front();
  return ApplyScalar(builder, Function::kMultiply, Cast(builder, sums, DataType::kF32),
                     (a->scale * b->scale)[0]);
}

Value* Multiply(Value* value, Builder& builder) {
  const auto* algebra = value->MadeBy<Algebra>();
  if (algebra != nullptr && algebra->kind == Algebra::Kind::kMultiply)
    return MultiplyNumbers(value, builder);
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
