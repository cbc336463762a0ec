// ONNX's forms of an integer matmul or convolution.
#pragma once

#include "graph/graph.h"
#include "ops/conv.h"

namespace ridgeline::onnx {

// The numbers `elements - zero_point`. The zero point may be null.
struct Shifted {
  Value* elements;
  Value* zero_point;
};

// A zero point may be a list for the rows of `a`, or the columns of `b`. Bytes give int32.
Value* IntegerMatMul(Builder& builder, Shifted a, Shifted b);

// The zero point of the weights may be a list for the filters.
Value* IntegerConv(Builder& builder, const Conv& conv, Shifted x, Shifted weights);

// Lines a parameter up with the axis of a tensor that has `later_axes` after it, if it is a list.
// One element becomes a scalar.
Value* AlongAxis(Builder& builder, Value* parameter, int64_t later_axes);

}  // namespace ridgeline::onnx
