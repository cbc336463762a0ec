// ONNX's own operators on linearly quantised tensors.
#include "formats/onnx/narrow_integers.h"
#include "formats/onnx/operators/broadcast_operand.h"
#include "formats/onnx/operators/integer_product.h"
#include "formats/onnx/operators/linear_quantization.h"
#include "formats/onnx/operators/window_attributes.h"
#include "ops/parameters.h"

namespace ridgeline::onnx {
namespace {

// For the inputs x, scale and zero point: per tensor, per axis or per block.
Value* Convert(NodeContext& node, FunctionRef<Value*(const Scaled&)> convert) {
  const Scaled in{node.Input(0), node.Input(1), node.OptionalInput(2)};
  const auto block = node.Get<int64_t>("block_size", 0);
  RIDGELINE_REQUIRE(block >= 0, "block_size cannot be {}", block);
  // A vector has no axis 1, so there the default leaves only a single scale.
  const bool is_vector = in.x->fact.shape && in.x->fact.rank() == 1;
  return ConvertAlong(node, in, node.Get<int64_t>("axis", is_vector ? 0 : 1), block, convert);
}

DataType TypeAttribute(const NodeContext& node, std::string_view name, DataType fallback) {
  const auto type = node.Get<int64_t>(name, 0);
  return type != 0 ? ToDataType(type) : fallback;
}

Outputs ImportQuantizeLinear(NodeContext& node) {
  const Value* zero_point = node.OptionalInput(2);
  const DataType type = TypeAttribute(
      node, "output_dtype", zero_point != nullptr ? zero_point->fact.type : DataType::kU8);
  if (zero_point != nullptr) {
    RequireType(zero_point->fact, type, "the zero point");
    while (zero_point->MadeBy<ViewOp>() != nullptr) zero_point = zero_point->producer->inputs[0];
    if (WasWidened(zero_point->fact.constant)) {
      ThrowUnsupported("quantizing to fewer than 8 bits is not supported");
    }
  }
  // Before opset 23 the division has no stated precision.
  const DataType scale_type = node.Input(1)->fact.type;
  const DataType precision =
      TypeAttribute(node, "precision", node.opset() < 23 ? WorkingType(scale_type) : scale_type);
  const DataType working = WorkingType(precision);
  return {Convert(node, [&](const Scaled& in) {
    const auto rounded = [&](Value* x) {
      return Term{&node, x}.As(IsFloat(precision) ? precision : working).As(working);
    };
    if (precision == DataType::kF32) return Quantized(node, in, type);
    Term ratio = rounded((rounded(in.x) / rounded(in.scale)).value);
    ratio = Call(Function::kRound, ratio);
    return Quantized(node, {ratio.value, node.Scalar(DataType::kF32, 1), in.zero_point}, type);
  })};
}

Outputs ImportDequantizeLinear(NodeContext& node) {
  const DataType type = TypeAttribute(node, "output_dtype", node.Input(1)->fact.type);
  RIDGELINE_REQUIRE(IsFloat(type), "cannot dequantize to {}", NameOf(type));
  return {Cast(node, Convert(node, [&](const Scaled& in) { return Dequantized(node, in); }), type)};
}

Outputs ImportDynamicQuantizeLinear(NodeContext& node) {
  const auto [y, scale, zero_point] = QuantizedByRange(InputTerm(node, 0));
  return {y, scale, zero_point};
}

Outputs ImportMatMulInteger(NodeContext& node) {
  return {IntegerMatMul(node, {node.Input(0), node.OptionalInput(2)},
                        {node.Input(1), node.OptionalInput(3)})};
}

Conv ReadConv(const NodeContext& node, size_t weights_index) {
  return {ReadWindow(node, KernelOf(node, weights_index)), node.Get<int64_t>("group", 1)};
}

Outputs ImportConvInteger(NodeContext& node) {
  return {IntegerConv(node, ReadConv(node, 1), {node.Input(0), node.OptionalInput(2)},
                      {node.Input(1), node.OptionalInput(3)})};
}

// The QLinear operators take x, scale, zero point for each operand, then the result's scale and
// zero point. The counts say how many axes of `sums` follow the one that a list of scales is for.
Value* Requantize(NodeContext& node, Value* sums, int64_t after_left, int64_t after_right) {
  const auto parameter = [&](size_t index, int64_t later_axes) {
    Value* aligned = AlongAxis(node, node.Input(index), later_axes);
    return BroadcastOperand("the scale or zero point", aligned, sums);
  };
  const auto scale = [&](size_t index, int64_t later_axes) {
    return Term{&node, parameter(index, later_axes)}.As(DataType::kF32);
  };
  const Term factor = scale(1, after_left) * scale(4, after_right) / scale(6, after_left);
  const Term ratio = Term{&node, sums}.As(DataType::kF32) * factor;
  return Quantized(node, {ratio.value, ratio.Constant(1).value, parameter(7, after_left)},
                   node.Input(7)->fact.type);
}

Outputs ImportQLinearMatMul(NodeContext& node) {
  Value* sums = IntegerMatMul(node, {node.Input(0), node.Input(2)}, {node.Input(3), node.Input(5)});
  return {Requantize(node, sums, 1, 0)};
}

Outputs ImportQLinearConv(NodeContext& node) {
  const Conv conv = ReadConv(node, 3);
  const auto rank = std::ssize(conv.window.kernel);
  Value* sums =
      IntegerConv(node, conv, {node.Input(0), node.Input(2)}, {node.Input(3), node.Input(5)});
  if (Value* bias = node.OptionalInput(8)) {
    bias = BroadcastOperand("the bias", AlongAxis(node, bias, rank), sums);
    sums = Apply(node, Function::kAdd, {sums, bias});
  }
  return {Requantize(node, sums, rank, rank)};
}

constexpr Operator kOperators[] = {
    {"ConvInteger", ImportConvInteger},
    {"DequantizeLinear", ImportDequantizeLinear},
    {"DynamicQuantizeLinear", ImportDynamicQuantizeLinear},
    {"MatMulInteger", ImportMatMulInteger},
    {"QLinearConv", ImportQLinearConv},
    {"QLinearMatMul", ImportQLinearMatMul},
    {"QuantizeLinear", ImportQuantizeLinear},
};

}  // namespace

std::span<const Operator> QuantizationOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
