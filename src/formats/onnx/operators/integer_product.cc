#include "formats/onnx/operators/integer_product.h"

#include <numeric>

#include "formats/onnx/operators/broadcast_operand.h"
#include "formats/onnx/operators/matrix.h"
#include "ops/elementwise.h"
#include "ops/integer_product.h"
#include "ops/parameters.h"
#include "ops/rearrange.h"

namespace ridgeline::onnx {
namespace {

// Gives the operand a zero point that an IntegerProduct takes: one number, or if `lists`, a list.
// Any other is subtracted here, which makes the operand int16.
Shifted Normalized(Builder& builder, Shifted x, bool lists, int64_t axes_after_zero_points) {
  const DataType type = x.elements->fact.type;
  RIDGELINE_REQUIRE(NarrowTypes::Contains(type), "input {} must be int8 or uint8",
                    x.elements->fact.ToString());
  if (x.zero_point == nullptr) return {x.elements, builder.Scalar(type, 0)};
  const Fact& zero = x.zero_point->fact;
  RequireType(zero, type, "the zero point");
  if (zero.shape && zero.rank() <= 1 && (lists || Product(zero.dims()) == 1)) return x;
  RIDGELINE_REQUIRE(SizeOf(type) == 1, "input {} must be int8 or uint8",
                    x.elements->fact.ToString());
  Value* elements = Cast(builder, x.elements, DataType::kI16);
  Value* offsets =
      AlongAxis(builder, Cast(builder, x.zero_point, DataType::kI16), axes_after_zero_points);
  return {Apply(builder, Function::kSubtract,
                {elements, BroadcastOperand("the zero point", offsets, elements)}),
          builder.Scalar(DataType::kI16, 0)};
}

Value* InResultType(Builder& builder, Value* sums, const Shifted& a, const Shifted& b) {
  const bool bytes = SizeOf(a.elements->fact.type) == 1 && SizeOf(b.elements->fact.type) == 1;
  return bytes ? Cast(builder, sums, DataType::kI32) : sums;
}

}  // namespace

Value* AlongAxis(Builder& builder, Value* parameter, int64_t later_axes) {
  if (!parameter->fact.shape) {
    // Asking for each parameter's rank would import the node once for every combination.
    Value* sizes = SizesOf(builder, parameter);
    Value* is_list = ApplyScalar(builder, Function::kEqual, SizesOf(builder, sizes), 1);
    Value* added = ApplyScalar(builder, Function::kMultiply, Cast(builder, is_list, DataType::kI64),
                               static_cast<double>(later_axes));
    Value* ones = ExpandTo(builder, builder.Scalar(DataType::kI64, 1), added);
    Value* shape = Join(builder, {sizes, ones}, 0);
    Value* single =
        ApplyScalar(builder, Function::kEqual, CountOf(builder, parameter, 0, kToEnd), 1);
    Value* zero = builder.Integers({0});
    Value* rank = Apply(builder, Function::kSelect, {single, zero, SizesOf(builder, shape)});
    return ReshapeTo(builder, parameter, SliceBetween(builder, shape, 0, zero, rank));
  }
  const Dims& dims = parameter->fact.dims();
  if (dims.size() != 1) return parameter;
  if (dims[0] == 1) return RemoveAxes(builder, parameter, {0});
  Axes added(later_axes);
  std::iota(added.begin(), added.end(), 1);
  return added.empty() ? parameter : InsertAxes(builder, parameter, added);
}

Value* IntegerMatMul(Builder& builder, Shifted a, Shifted b) {
  const bool is_vector = a.elements->fact.shape && a.elements->fact.rank() == 1;
  const Shifted left = Normalized(builder, a, false, is_vector ? 0 : 1);
  const Shifted right = Normalized(builder, b, true, 0);
  Value* sums = Multiply(builder, left.elements, right.elements, [&](Value* x, Value* weights) {
    return builder.Add(IntegerProduct(), {x, weights, left.zero_point, right.zero_point});
  });
  return InResultType(builder, sums, a, b);
}

Value* IntegerConv(Builder& builder, const Conv& conv, Shifted x, Shifted weights) {
  if (x.zero_point != nullptr) RequireOneElement(x.zero_point->fact, "the input's zero point");
  const Shifted image = Normalized(builder, x, false, 0);
  const Shifted filters = Normalized(builder, weights, true, std::ssize(conv.window.kernel) + 1);
  Value* sums = builder.Add(IntegerProduct(conv), {image.elements, filters.elements,
                                                   image.zero_point, filters.zero_point});
  return InResultType(builder, sums, x, weights);
}

}  // namespace ridgeline::onnx
