// Linear quantisation, in which q stands for (q - zero_point) * scale.
#pragma once

#include "base/function_ref.h"
#include "formats/onnx/operators/formula.h"

namespace ridgeline::onnx {

// A tensor, with a scale and a zero point (or null).
struct Scaled {
  Value* x;
  Value* scale;
  Value* zero_point;
};

// These two need parameters that broadcast against x.
Value* Quantized(Builder& builder, const Scaled& in, DataType type);
Value* Dequantized(Builder& builder, const Scaled& in);

// Gives `convert` parameters that broadcast, from those for a whole tensor, for each index of
// `axis` or, if `block` is positive, for each block along it.
Value* ConvertAlong(Builder& builder, const Scaled& in, int64_t axis, int64_t block,
                    FunctionRef<Value*(const Scaled&)> convert);

// As DynamicQuantizeLinear: the range of x, stretched to include zero, maps onto 0 to 255.
Scaled QuantizedByRange(Term x);

}  // namespace ridgeline::onnx
