// The elementwise work that follows a matmul, a convolution or a norm.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "devices/cpu/block_program.h"
#include "devices/cpu/machine.h"
#include "ops/with_tail.h"

namespace ridgeline::cpu {

// A tail over the head's output, seen as a matrix. The default one does nothing.
struct BoundTail {
  struct Operand {
    size_t input;  // Of the node.
    int64_t row_stride;
    int64_t column_stride;
    int64_t element_size;
  };

  // The first part, for a block whose corner is (row, column), and which has every `row_step`-th
  // row.
  Epilogue EpilogueAt(const Invocation& invocation, int64_t row, int64_t column,
                      int64_t row_step = 1) const {
    Epilogue result = epilogue;
    for (int i = 0; i < result.addend_count; ++i) {
      const Operand& operand = operands[addend_operands[i]];
      result.addends[i] = {
          invocation.Input<float>(operand.input) + row * operand.row_stride + column,
          operand.row_stride * row_step};
    }
    return result;
  }

  // Applies the rest in place to that block, after the epilogue.
  void Finish(const Invocation& invocation, float* block, int64_t stride, int64_t row,
              int64_t column, int64_t rows, int64_t columns, int64_t row_step = 1) const {
    if (rest == nullptr) return;
    FinishInto(invocation, block, stride, block, stride, row, column, rows, columns, row_step);
  }

  // The same, if there is a rest, from a block of any type to `out`.
  void FinishInto(const Invocation& invocation, const void* block, int64_t block_stride, void* out,
                  int64_t out_stride, int64_t row, int64_t column, int64_t rows, int64_t columns,
                  int64_t row_step = 1) const;

  std::vector<Operand> operands;  // Inputs 1 and up of the tail's expression.
  Epilogue epilogue;              // Without the addresses of its addends.
  size_t addend_operands[2] = {};
  const BlockProgram* rest = nullptr;
};

// A kernel whose output can take a tail. It is compiled from the first inputs of its node.
class HeadKernel {
 public:
  // The output's memory order, and how many of its innermost axes are the matrix's columns.
  struct Arrangement {
    Axes order;
    size_t column_axes = 1;
  };

  virtual ~HeadKernel() = default;

  // As for a Kernel.
  virtual std::string Name() const = 0;
  virtual bool Reads(size_t /*input*/) const { return true; }
  virtual bool SharesBindings() const { return false; }
  virtual const void* Packed() const { return nullptr; }

  // If not, the whole tail is left to BoundTail::Finish.
  virtual bool HasEpilogue() const { return true; }
  virtual Arrangement Arrange(const BindContext& context, size_t rank) const = 0;

  // The result writes a dense output of this shape and arrangement, which is not empty.
  virtual BoundKernel Bind(BindContext& context, const Shape& shape, BoundTail tail) const = 0;
};

// The kernel for the whole node. The tail runs on each block as the head finishes it, unless its
// operands broadcast in a way that a matrix cannot express; then it is a second pass.
std::unique_ptr<Kernel> AttachTail(const Machine& machine, const Node& node,
                                   std::unique_ptr<HeadKernel> head);

}  // namespace ridgeline::cpu
