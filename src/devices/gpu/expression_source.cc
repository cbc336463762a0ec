#include "devices/gpu/expression_source.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "base/type_dispatch.h"

namespace ridgeline::gpu {
namespace {

using enum Function;

bool IsSigned(DataType type) { return StoredType(type).starts_with('i'); }

// In patterns, {0} and {1} are the arguments.
std::string_view CommonPattern(Function function) {
  switch (function) {
    case kSign:
      return "{0} < 0 ? -1 : {0} > 0 ? 1 : {0}";
    case kIsNan:
      return "{0} != {0}";
    case kMin:
      return "{0} != {0} || {0} < {1} ? {0} : {1}";
    case kMax:
      return "{0} != {0} || {0} > {1} ? {0} : {1}";
    case kEqual:
      return "{0} == {1}";
    case kLess:
      return "{0} < {1}";
    case kLessEqual:
      return "{0} <= {1}";
    default:
      return {};
  }
}

std::string FloatPattern(Function function, DataType type) {
  const auto number = [&](double value) { return Literal(value, type); };
  const std::string suffix = fmt::format("_{}", ValueType(type));
  const auto sigmoid = [&](const std::string& x) {
    return fmt::format("({0} < 0 ? exp{1}(-fabs({0})) : 1) / (1 + exp{1}(-fabs({0})))", x, suffix);
  };
  switch (function) {
    case kNegate:
      return "-{0}";
    case kAbs:
      return "fabs({0})";
    case kRound:
      return "rint({0})";
    case kSigmoid:
      return sigmoid("{0}");
    case kSilu:
      return "{0} * (" + sigmoid("{0}") + ")";
    case kGelu:
      return "{0} / 2 * erfc" + suffix + "({0} * " + number(-std::numbers::sqrt2 / 2) + ")";
    case kExp:
      return "exp" + suffix + "({0})";
    case kGeluTanh:
      return "{0} * (" +
             sigmoid("(" + number(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi) +
                     " * ({0} + " + number(0.044715) + " * {0} * {0} * {0}))") +
             ")";
    case kAdd:
      return "{0} + {1}";
    case kSubtract:
      return "{0} - {1}";
    case kMultiply:
      return "{0} * {1}";
    case kDivide:
      return "{0} / {1}";
    case kTruncateMod:
      return "fmod({0}, {1})";
    case kFloorMod:
      return "fmod({0}, {1}) == 0 ? copysign({2}, {1}) : fmod({0}, {1}) + "
             "((fmod({0}, {1}) < 0) != ({1} < 0) ? {1} : 0)";
    case kPow:
      return "pow({0}, {1})";
    default:
      return std::string(NameOf(function)) + "({0})";  // As C names them.
  }
}

// {3} is the unsigned type that cannot overflow, and {4} the test for a divisor of -1.
std::string IntegerPattern(Function function, DataType type) {
  const std::string all_out = fmt::format("(u64){{1}} >= {}", 8 * SizeOf(type));
  std::string rest = "({1} == 0 || {4} ? 0 : {0} % {1})";
  switch (function) {
    case kNegate:
      return "0 - ({3}){0}";
    case kAbs:
      return "{0} < 0 ? 0 - ({3}){0} : {0}";
    case kNot:
      return type == DataType::kBool ? "!{0}" : "~{0}";
    case kAdd:
      return "({3}){0} + {1}";
    case kSubtract:
      return "({3}){0} - {1}";
    case kMultiply:
      return "({3}){0} * {1}";
    case kDivide:
      return "{1} == 0 ? 0 : {4} ? 0 - ({3}){0} : {0} / {1}";
    case kTruncateMod:
      return rest;
    case kFloorMod:
      return rest + " + (" + rest + " != 0 && (" + rest + " < 0) != ({1} < 0) ? {1} : 0)";
    case kPow:
      return "{1} < 0 && {0} != 1 && {0} != -1 ? 0 : whole_power({0}, {1})";
    case kAnd:
      return "{0} & {1}";
    case kOr:
      return "{0} | {1}";
    case kXor:
      return "{0} ^ {1}";
    case kShiftLeft:
      return all_out + " ? 0 : ({3}){0} << {1}";
    case kShiftRight:
      return all_out + " ? ({0} < 0 ? -1 : 0) : {0} >> {1}";
    default:
      return "{0}";  // Rounding.
  }
}

std::string Cast(const std::string& x, DataType from, DataType to) {
  if (to == DataType::kBool) return x + " != 0";
  if (!IsFloat(from) || IsFloat(to)) return x;
  const int bits = 8 * static_cast<int>(SizeOf(to)) - (IsSigned(to) ? 1 : 0);
  const uint64_t greatest = UINT64_MAX >> (64 - bits);
  return fmt::format(
      "{0} != {0} ? 0 : {0} <= {2} ? ({1}){3:#x}ul : {0} >= {4} ? ({1}){5:#x}ul : ({1}){0}", x,
      StoredType(to), Literal(IsSigned(to) ? -std::ldexp(1, bits) : 0, from),
      IsSigned(to) ? ~greatest : 0, Literal(std::ldexp(1, bits), from), greatest);
}

std::string Rounded(const std::string& value, DataType type) {
  if (type == DataType::kF16) return "from_f16(to_f16(" + value + "))";
  return type == DataType::kBF16 ? "from_bf16(to_bf16(" + value + "))" : value;
}

}  // namespace

std::string Literal(double value, DataType type) {
  if (type == DataType::kF64) return fmt::format("F64({:#x}ul)", std::bit_cast<uint64_t>(value));
  if (IsFloat(type))
    return fmt::format("F32({:#x}u)", std::bit_cast<uint32_t>(static_cast<float>(value)));
  const uint64_t bits = value < 0 ? static_cast<int64_t>(value) : static_cast<uint64_t>(value);
  return fmt::format("({}){:#x}ul", StoredType(type), bits);
}

std::string Application(Function function, DataType type, const std::string& a,
                        const std::string& b) {
  std::string pattern(CommonPattern(function));
  if (pattern.empty())
    pattern = IsFloat(type) ? FloatPattern(function, type) : IntegerPattern(function, type);
  return fmt::format(fmt::runtime(pattern), a, b, Literal(0, type),
                     SizeOf(type) == 8 ? "u64" : "u32", IsSigned(type) ? b + " == -1" : "false");
}

std::string EmitExpression(KernelSource& code, const Expression& expression,
                           FunctionRef<std::string(size_t)> input) {
  const std::vector<Instruction>& instructions = expression.instructions();
  std::vector<std::string> names;
  for (const auto& [function, type, arguments, constant] : instructions) {
    std::string value;
    if (function == kInput) {
      value = input(arguments[0]);
    } else if (function == kConstant) {
      value = Literal(constant, type);
    } else if (function == kSelect) {
      value = fmt::format("{} ? {} : {}", names[arguments[0]], names[arguments[1]],
                          names[arguments[2]]);
    } else {
      const DataType from = instructions[arguments[0]].type;
      value = Rounded(function == kCast
                          ? Cast(names[arguments[0]], from, type)
                          : Application(function, from, names[arguments[0]], names[arguments[1]]),
                      type);
    }
    names.push_back(code.Let(ValueType(type), value));
  }
  return names.back();
}

void Sink::Emit(KernelSource& code, const Position& position, const std::string& value) const {
  const auto input = [&](size_t i) {
    return i == 0 ? value : code.Load(operands[i - 1], position);
  };
  const std::string result = tail != nullptr ? EmitExpression(code, *tail, input) : value;
  code.Store(output, code.Offset(position, output.layout), result);
}

}  // namespace ridgeline::gpu
