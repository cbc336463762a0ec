// The elementwise language as source, with the results of ops/scalar_functions.h.
#pragma once

#include <string>

#include "base/function_ref.h"
#include "devices/gpu/kernel_source.h"
#include "ops/expression.h"

namespace ridgeline::gpu {

std::string Literal(double value, DataType type);

// `a` and `b` must be names, since they may be repeated. `b` is unused for one argument.
std::string Application(Function function, DataType type, const std::string& a,
                        const std::string& b);

// input(i) gives the value of input i. Returns the result's name.
std::string EmitExpression(KernelSource& code, const Expression& expression,
                           FunctionRef<std::string(size_t)> input);

// Where a kernel puts its results, after any tail.
struct Sink {
  void Emit(KernelSource& code, const Position& position, const std::string& value) const;

  Operand output;
  const Expression* tail = nullptr;
  std::vector<Operand> operands;  // The tail's inputs from 1 on.
};

}  // namespace ridgeline::gpu
