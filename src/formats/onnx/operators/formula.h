// Writing an operator as a formula, in which each function adds one Elementwise node:
//
//   Term Softsign(NodeContext&, Term x) { return x / (Call(Function::kAbs, x) + 1); }
#pragma once

#include "base/check.h"
#include "base/type_dispatch.h"
#include "formats/onnx/node_context.h"
#include "ops/term.h"

namespace ridgeline::onnx {

inline Term InputTerm(NodeContext& node, size_t index) { return {&node, node.Input(index)}; }

// The type for the steps of a formula over `type`, so that a 16-bit result is rounded only once.
inline DataType WorkingType(DataType type) {
  if (FloatTypes::Contains(type)) return type;
  return HalfTypes::Contains(type) ? DataType::kF32 : DataType::kF64;
}

// Imports an operator that is one function of its inputs.
template <Function kFunction>
Outputs ImportFunction(NodeContext& node) {
  std::vector<Value*> arguments;
  while (arguments.size() < ArityOf(kFunction)) arguments.push_back(node.Input(arguments.size()));
  return {Apply(node, kFunction, std::move(arguments))};
}

// Imports an operator whose result is a formula of its first input, and has that input's type.
template <Term (*kFormula)(NodeContext&, Term)>
Outputs ImportFormula(NodeContext& node) {
  const Term x = InputTerm(node, 0);
  RIDGELINE_REQUIRE(x.type() != DataType::kBool, "it is not defined for bool");
  return {kFormula(node, x.As(WorkingType(x.type()))).As(x.type()).value};
}

}  // namespace ridgeline::onnx
