#pragma once

#include "base/function_ref.h"
#include "graph/graph.h"

namespace ridgeline::onnx {

// ONNX's MatMul: a vector is a row on the left and a column on the right.
Value* Multiply(Builder& builder, Value* a, Value* b);

// The same with another product of matrices.
using MatrixProduct = FunctionRef<Value*(Value* a, Value* b)>;
Value* Multiply(Builder& builder, Value* a, Value* b, MatrixProduct product_of);

}  // namespace ridgeline::onnx
