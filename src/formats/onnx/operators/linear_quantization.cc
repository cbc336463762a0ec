#include "formats/onnx/operators/linear_quantization.h"

#include "formats/onnx/operators/broadcast_operand.h"
#include "formats/onnx/operators/integer_product.h"
#include "ops/indexing.h"
#include "ops/integer_product.h"
#include "ops/parameters.h"
#include "ops/quantize.h"
#include "ops/rearrange.h"
#include "ops/reduce.h"

namespace ridgeline::onnx {
namespace {

using Conversion = FunctionRef<Value*(const Scaled&)>;

Value* ZeroPointOf(Builder& builder, const Scaled& in, DataType type) {
  if (in.zero_point == nullptr) return builder.Scalar(type, 0);
  RequireType(in.zero_point->fact, type, "the zero point");
  return in.zero_point;
}

template <class Change>
Scaled ChangeParameters(Value* x, const Scaled& in, const Change& change) {
  return {x, change(in.scale), in.zero_point != nullptr ? change(in.zero_point) : nullptr};
}

void RequireBlockShape(const Fact& x, const Fact& parameter, int64_t axis, int64_t block) {
  Dims shape = x.dims();
  shape[axis] = DivideUp(shape[axis], block);
  RIDGELINE_REQUIRE(
      !parameter.shape || std::ranges::equal(shape, parameter.dims(), std::not_fn(Conflict)),
      "blocks of {} in {} need scales and zero points of shape {}, not {}", block, x.ToString(),
      ToString(shape), parameter.ToString());
}

// The whole blocks get an axis of their own, so that the parameters are never repeated in memory.
Value* ConvertBlocks(Builder& builder, const Scaled& in, int64_t axis, int64_t block,
                     Conversion convert) {
  Value* size = builder.Integers({block});
  Value* zero = builder.Integers({0});
  Value* blocks = Apply(builder, Function::kDivide, {SizeOfAxis(builder, in.x, axis), size});
  Value* covered = Apply(builder, Function::kMultiply, {blocks, size});
  Value* head = SliceBetween(builder, in.x, axis, zero, covered);
  Value* split = Join(
      builder,
      {SizesOf(builder, in.x, 0, axis), blocks, size, SizesOf(builder, in.x, axis + 1, kToEnd)}, 0);
  Value* y = convert(ChangeParameters(ReshapeTo(builder, head, split), in, [&](Value* parameter) {
    RequireBlockShape(in.x->fact, parameter->fact, axis, block);
    return InsertAxes(builder, SliceBetween(builder, parameter, axis, zero, blocks), {axis + 1});
  }));
  y = ReshapeTo(builder, y, SizesOf(builder, head));
  if (head->fact.dims()[axis] == in.x->fact.dims()[axis]) return y;
  Value* end = builder.Integers({kToEnd});
  Value* rest = SliceBetween(builder, in.x, axis, covered, end);
  rest = convert(ChangeParameters(rest, in, [&](Value* parameter) {
    return SliceBetween(builder, parameter, axis, blocks, end);
  }));
  return Join(builder, {y, rest}, axis);
}

}  // namespace

Value* Quantized(Builder& builder, const Scaled& in, DataType type) {
  if (!NarrowTypes::Contains(type)) ThrowUnsupported("cannot quantize to {}", NameOf(type));
  return builder.Add(Quantize(),
                     {Cast(builder, in.x, DataType::kF32), Cast(builder, in.scale, DataType::kF32),
                      ZeroPointOf(builder, in, type)});
}

Value* Dequantized(Builder& builder, const Scaled& in) {
  RIDGELINE_REQUIRE(NarrowTypes::With<int32_t>::Contains(in.x->fact.type), "cannot dequantize {}",
                    in.x->fact.ToString());
  return builder.Add(Dequantize(), {in.x, Cast(builder, in.scale, DataType::kF32),
                                    ZeroPointOf(builder, in, in.x->fact.type)});
}

Value* ConvertAlong(Builder& builder, const Scaled& in, int64_t axis, int64_t block,
                    Conversion convert) {
  if (Product(in.scale->fact.dims()) == 1) {
    return convert(ChangeParameters(in.x, in, [&](Value* parameter) {
      RequireOneElement(parameter->fact, "the zero point of a single scale");
      return !parameter->fact.shape || parameter->fact.rank() > 0
                 ? ReshapeToSizes(builder, parameter, {})
                 : parameter;
    }));
  }
  axis = NormalizeAxis(axis, in.x->fact.rank());
  if (block > 0) return ConvertBlocks(builder, in, axis, block, convert);
  return convert(ChangeParameters(in.x, in, [&](Value* parameter) {
    RIDGELINE_REQUIRE(parameter->fact.rank() <= 1,
                      "without block_size, scales and zero points must be lists, not {}",
                      parameter->fact.ToString());
    parameter = AlongAxis(builder, parameter, std::ssize(in.x->fact.dims()) - 1 - axis);
    return BroadcastOperand("the scale or zero point", parameter, in.x);
  }));
}

Scaled QuantizedByRange(Term x) {
  Builder& builder = *x.builder;
  RequireType(x.value->fact, DataType::kF32, "the input");
  // Flattening would copy a tensor that is not row-major.
  Value* source = x.value->fact.shape ? x.value : ReshapeToSizes(builder, x.value, {-1});
  const auto extreme = [&](Reduce::Kind kind, Function function) {
    Value* axes = builder.Integers(RowMajorOrder(source->fact.rank()));
    Value* scalar = ReshapeToSizes(builder, builder.Add(Reduce(kind), {source, axes}), {});
    return Call(function, Term{&builder, scalar}, x.Constant(0));
  };
  const Term below = Call(Function::kNegate, extreme(Reduce::Kind::kMin, Function::kMin));
  const Term range = extreme(Reduce::Kind::kMax, Function::kMax) + below;
  Value* scale = Select(range > 0, range / 255, x.Constant(1)).value;
  Value* zero_point = Quantized(builder, {below.value, scale}, DataType::kU8);
  return {Quantized(builder, {x.value, scale, zero_point}, DataType::kU8), scale, zero_point};
}

}  // namespace ridgeline::onnx
