#pragma once

#include "base/build_parts.h"
#include "ops/expression.h"

namespace ridgeline {
namespace signatures {

// The types that a function takes.
enum Domain : uint8_t {
  kFloats = 1,
  kIntegers = 2,
  kBools = 4,
  kNumbers = kFloats | kIntegers,
  kBits = kIntegers | kBools,
  kAny = kNumbers | kBools,
};

struct Signature {
  Function function;
  std::string_view name;
  size_t arity;
  Domain domain;
  bool gives_bool = false;
};

constexpr Signature kSignatures[] = {
    {Function::kInput, "input", 0, kAny},
    {Function::kConstant, "constant", 0, kAny},
    {Function::kCast, "cast", 1, kAny},
    {Function::kNegate, "negate", 1, kNumbers},
    {Function::kAbs, "abs", 1, kNumbers},
    {Function::kSign, "sign", 1, kNumbers},
    {Function::kFloor, "floor", 1, kFloats},
    {Function::kCeil, "ceil", 1, kFloats},
    {Function::kRound, "round", 1, kFloats},
    {Function::kSqrt, "sqrt", 1, kFloats},
    {Function::kExp, "exp", 1, kFloats},
    {Function::kExpm1, "expm1", 1, kFloats},
    {Function::kLog, "log", 1, kFloats},
    {Function::kLog1p, "log1p", 1, kFloats},
    {Function::kErf, "erf", 1, kFloats},
    {Function::kSin, "sin", 1, kFloats},
    {Function::kCos, "cos", 1, kFloats},
    {Function::kTan, "tan", 1, kFloats},
    {Function::kAsin, "asin", 1, kFloats},
    {Function::kAcos, "acos", 1, kFloats},
    {Function::kAtan, "atan", 1, kFloats},
    {Function::kSinh, "sinh", 1, kFloats},
    {Function::kCosh, "cosh", 1, kFloats},
    {Function::kTanh, "tanh", 1, kFloats},
    {Function::kAsinh, "asinh", 1, kFloats},
    {Function::kAcosh, "acosh", 1, kFloats},
    {Function::kAtanh, "atanh", 1, kFloats},
    {Function::kSigmoid, "sigmoid", 1, kFloats},
    {Function::kSilu, "silu", 1, kFloats},
    {Function::kGelu, "gelu", 1, kFloats},
    {Function::kGeluTanh, "gelu_tanh", 1, kFloats},
    {Function::kNot, "not", 1, kBits},
    {Function::kIsNan, "is_nan", 1, kFloats, true},
    {Function::kAdd, "add", 2, kNumbers},
    {Function::kSubtract, "subtract", 2, kNumbers},
    {Function::kMultiply, "multiply", 2, kNumbers},
    {Function::kDivide, "divide", 2, kNumbers},
    {Function::kFloorMod, "floor_mod", 2, kNumbers},
    {Function::kTruncateMod, "truncate_mod", 2, kNumbers},
    {Function::kPow, "pow", 2, kNumbers},
    {Function::kMin, "min", 2, kAny},
    {Function::kMax, "max", 2, kAny},
    {Function::kAnd, "and", 2, kBits},
    {Function::kOr, "or", 2, kBits},
    {Function::kXor, "xor", 2, kBits},
    {Function::kShiftLeft, "shift_left", 2, kIntegers},
    {Function::kShiftRight, "shift_right", 2, kIntegers},
    {Function::kEqual, "equal", 2, kAny, true},
    {Function::kLess, "less", 2, kAny, true},
    {Function::kLessEqual, "less_equal", 2, kAny, true},
    {Function::kSelect, "select", 3, kAny},
};

}  // namespace signatures

// Kernels use the others without an Expression.
constexpr bool IsOptionalFunction(Function function) {
  using enum Function;
  return function > kCast && function != kAdd && function != kMultiply && function != kMin &&
         function != kMax;
}

constexpr bool HasFunction(Function function) {
  return !IsOptionalFunction(function) ||
         IsBuilt(BuildPart::kFunction, signatures::kSignatures[static_cast<size_t>(function)].name);
}

inline void RequireFunction(Function function) {
  if (IsOptionalFunction(function)) RequireBuilt(BuildPart::kFunction, NameOf(function));
}

}  // namespace ridgeline
