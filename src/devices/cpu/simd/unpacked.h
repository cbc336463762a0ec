// The innermost loops of products that read both operands where they lie.
#pragma once

#include <cstdint>

namespace ridgeline::cpu {

struct Epilogue;

// c = a x b, where no size is zero but the depth. Strides count elements.
struct UnpackedProduct {
  struct Operand {
    const void* data;
    int64_t stride;  // Between the rows of `a`, or the columns of `b`.
    int64_t depth_stride;
  };

  Operand a;
  Operand b;
  void* c;
  int64_t c_stride;
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

struct UnpackedKernels {
  // With the columns in the lanes, for a `b` whose stride is 1.
  void (*along_columns)(const UnpackedProduct& product);
  // With the depth in the lanes, for depth strides of 1.
  void (*along_depth)(const UnpackedProduct& product);
  // Applies the epilogue to `c`, which is float32.
  void (*finish)(const UnpackedProduct& product, const Epilogue& epilogue);
};

}  // namespace ridgeline::cpu
