#include "ops/block_function.h"

#include <bit>
#include <cmath>
#include <type_traits>

#include "base/check.h"
#include "base/type_dispatch.h"
#include "ops/block_loop.h"
#include "ops/function_signatures.h"
#include "ops/scalar_functions.h"

namespace ridgeline {
namespace {

using block_loop::CastTo;
using block_loop::ComputeBlock;
using block_loop::Select;
using block_loop::Wide;

using Reals = FloatTypes::With<Float16, BFloat16>;
using Numbers = NumberTypes::With<Float16, BFloat16>;
// For the functions that give the same bits for signed and unsigned integers.
using Unsigned = TypeList<uint8_t, uint16_t, uint32_t, uint64_t>;
using UnsignedOrReal = Unsigned::With<float, double, Float16, BFloat16>;

// The unsigned type of the same size. A bool is the byte 0 or 1.
DataType BitsOf(DataType type) {
  constexpr DataType kBySize[] = {DataType::kU8, DataType::kU16, DataType::kU32, DataType::kU64};
  return kBySize[std::countr_zero(SizeOf(type))];
}

// The loop for a formula of one or two arguments of `type`. Its result is a bool or of that type.
template <class Types, class Formula>
BlockFunction Unary(DataType type, Formula /*formula*/) {
  return Dispatch(Types(), type, []<class T>() -> BlockFunction {
    constexpr bool kTest = std::is_same_v<std::invoke_result_t<Formula, Wide<T>>, bool>;
    return ComputeBlock<Formula, std::conditional_t<kTest, bool, T>, T>;
  });
}

template <class Types, class Formula>
BlockFunction Binary(DataType type, Formula /*formula*/) {
  return Dispatch(Types(), type, []<class T>() -> BlockFunction {
    constexpr bool kTest = std::is_same_v<std::invoke_result_t<Formula, Wide<T>, Wide<T>>, bool>;
    return ComputeBlock<Formula, std::conditional_t<kTest, bool, T>, T, T>;
  });
}

// Passes hold numbers as doubles, whatever types a model has.
BlockFunction CastFunction(DataType from, DataType to) {
  if (from == to) return Unary<Unsigned>(BitsOf(from), [](auto x) { return x; });
  return Dispatch<double>(
      Numbers(), from == DataType::kBool ? DataType::kU8 : from, [&]<class From>() {
        // Between integers, the sign of the result makes no difference to its bits.
        constexpr bool kInteger = std::is_integral_v<From>;
        using Results = std::conditional_t<kInteger, UnsignedOrReal::With<bool>, AllTypes>;
        const DataType result = kInteger && IntegerTypes::Contains(to) ? BitsOf(to) : to;
        return Dispatch<double>(Results(), result, []<class To>() -> BlockFunction {
          return ComputeBlock<CastTo<To>, To, From>;
        });
      });
}

BlockFunction SelectFunction(DataType type) {
  return Dispatch(Unsigned(), BitsOf(type), []<class T>() -> BlockFunction {
    return ComputeBlock<Select, T, uint8_t, T, T>;
  });
}

// One row of a table below: the function's types, and its formula.
#define RIDGELINE_UNARY(function, Types, type, formula)          \
  case Function::function:                                       \
    if constexpr (HasFunction(Function::function))               \
      return Unary<Types>(type, [](auto x) { return formula; }); \
    ThrowNotBuilt(BuildPart::kFunction, NameOf(Function::function))
#define RIDGELINE_BINARY(function, Types, type, formula)                  \
  case Function::function:                                                \
    if constexpr (HasFunction(Function::function))                        \
      return Binary<Types>(type, [](auto a, auto b) { return formula; }); \
    ThrowNotBuilt(BuildPart::kFunction, NameOf(Function::function))

BlockFunction RealFunction(Function function, DataType type) {
  switch (function) {
    RIDGELINE_UNARY(kFloor, Reals, type, std::floor(x));
    RIDGELINE_UNARY(kCeil, Reals, type, std::ceil(x));
    RIDGELINE_UNARY(kRound, Reals, type, std::rint(x));
    RIDGELINE_UNARY(kSqrt, Reals, type, std::sqrt(x));
    RIDGELINE_UNARY(kExp, Reals, type, std::exp(x));
    RIDGELINE_UNARY(kExpm1, Reals, type, std::expm1(x));
    RIDGELINE_UNARY(kLog, Reals, type, std::log(x));
    RIDGELINE_UNARY(kLog1p, Reals, type, std::log1p(x));
    RIDGELINE_UNARY(kErf, Reals, type, std::erf(x));
    RIDGELINE_UNARY(kSin, Reals, type, std::sin(x));
    RIDGELINE_UNARY(kCos, Reals, type, std::cos(x));
    RIDGELINE_UNARY(kTan, Reals, type, std::tan(x));
    RIDGELINE_UNARY(kAsin, Reals, type, std::asin(x));
    RIDGELINE_UNARY(kAcos, Reals, type, std::acos(x));
    RIDGELINE_UNARY(kAtan, Reals, type, std::atan(x));
    RIDGELINE_UNARY(kSinh, Reals, type, std::sinh(x));
    RIDGELINE_UNARY(kCosh, Reals, type, std::cosh(x));
    RIDGELINE_UNARY(kTanh, Reals, type, std::tanh(x));
    RIDGELINE_UNARY(kAsinh, Reals, type, std::asinh(x));
    RIDGELINE_UNARY(kAcosh, Reals, type, std::acosh(x));
    RIDGELINE_UNARY(kAtanh, Reals, type, std::atanh(x));
    RIDGELINE_UNARY(kSigmoid, Reals, type, scalar::Sigmoid(x));
    RIDGELINE_UNARY(kSilu, Reals, type, x * scalar::Sigmoid(x));
    RIDGELINE_UNARY(kGelu, Reals, type, scalar::Gelu(x));
    RIDGELINE_UNARY(kGeluTanh, Reals, type, scalar::GeluTanh(x));
    RIDGELINE_UNARY(kIsNan, Reals, type, scalar::IsNan(x));
    default:
      ThrowInvalid("{} has no loop", NameOf(function));
  }
}

}  // namespace

BlockFunction PlainBlockFunction(Function function, DataType argument, DataType result) {
  using scalar::Wrapping;
  const DataType number = argument == DataType::kBool ? DataType::kU8 : argument;
  const DataType signless = IsFloat(argument) ? argument : BitsOf(argument);
  if (function == Function::kNot && argument == DataType::kBool) {
    return Unary<TypeList<uint8_t>>(number, [](uint8_t x) { return x == 0; });
  }
  switch (function) {
    RIDGELINE_UNARY(kNegate, UnsignedOrReal, signless, scalar::Negate(x));
    RIDGELINE_UNARY(kAbs, Numbers, number, scalar::Abs(x));
    RIDGELINE_UNARY(kSign, Numbers, number, scalar::Sign(x));
    RIDGELINE_UNARY(kNot, Unsigned, signless, ~x);
    RIDGELINE_BINARY(kAdd, UnsignedOrReal, signless, Wrapping(a) + Wrapping(b));
    RIDGELINE_BINARY(kSubtract, UnsignedOrReal, signless, Wrapping(a) - Wrapping(b));
    RIDGELINE_BINARY(kMultiply, UnsignedOrReal, signless, Wrapping(a) * Wrapping(b));
    RIDGELINE_BINARY(kDivide, Numbers, number, scalar::Divide(a, b));
    RIDGELINE_BINARY(kFloorMod, Numbers, number, scalar::FloorMod(a, b));
    RIDGELINE_BINARY(kTruncateMod, Numbers, number, scalar::TruncateMod(a, b));
    RIDGELINE_BINARY(kPow, Numbers, number, scalar::Pow(a, b));
    RIDGELINE_BINARY(kMin, Numbers, number, scalar::Min(a, b));
    RIDGELINE_BINARY(kMax, Numbers, number, scalar::Max(a, b));
    RIDGELINE_BINARY(kAnd, Unsigned, signless, (a & b));
    RIDGELINE_BINARY(kOr, Unsigned, signless, a | b);
    RIDGELINE_BINARY(kXor, Unsigned, signless, a ^ b);
    RIDGELINE_BINARY(kShiftLeft, Unsigned, signless, scalar::ShiftLeft(a, b));
    RIDGELINE_BINARY(kShiftRight, IntegerTypes, number, scalar::ShiftRight(a, b));
    RIDGELINE_BINARY(kEqual, UnsignedOrReal, signless, a == b);
    RIDGELINE_BINARY(kLess, Numbers, number, a < b);
    RIDGELINE_BINARY(kLessEqual, Numbers, number, a <= b);
    case Function::kCast:
      return CastFunction(argument, result);
    case Function::kSelect:
      return SelectFunction(argument);
    default:
      return RealFunction(function, argument);
  }
}

#undef RIDGELINE_UNARY
#undef RIDGELINE_BINARY

void CastElements(const void* from, DataType from_type, void* to, DataType to_type, int64_t count) {
  const BlockOperand source = {static_cast<const std::byte*>(from), 0, 1};
  CastFunction(from_type, to_type)(&source, static_cast<std::byte*>(to), 0, 1, count);
}

Tensor Converted(const Tensor& x, DataType type) {
  if (x.type() == type) return x.Contiguous();
  Tensor result(type, x.shape());
  if (x.size() == 0) return result;
  CastElements(x.Contiguous().raw_data(), x.type(), result.raw_data(), type, x.size());
  return result;
}

}  // namespace ridgeline
