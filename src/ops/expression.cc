#include "ops/expression.h"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>

#include "base/check.h"
#include "base/type_dispatch.h"
#include "ops/block_function.h"
#include "ops/function_signatures.h"

namespace ridgeline {
namespace {

using namespace signatures;  // NOLINT(google-build-using-namespace)
using enum Function;

constexpr const Signature& SignatureOf(Function function) {
  return kSignatures[static_cast<size_t>(function)];
}

static_assert(std::ranges::all_of(kSignatures,
                                  [](const Signature& row) {
                                    return &SignatureOf(row.function) == &row;
                                  }) &&
                  SignatureOf(kSelect).function == kSelect,
              "kSignatures must list every Function, in order");

Domain DomainOf(DataType type) {
  if (IsFloat(type)) return kFloats;
  return type == DataType::kBool ? kBools : kIntegers;
}

// The instruction, reading instruction places[i] wherever it read instruction i.
Instruction Renumbered(Instruction instruction, std::span<const int> places) {
  for (int& argument : std::span(instruction.arguments, ArityOf(instruction.function))) {
    argument = places[argument];
  }
  return instruction;
}

}  // namespace

std::string_view NameOf(Function function) { return SignatureOf(function).name; }

size_t ArityOf(Function function) { return SignatureOf(function).arity; }

int Expression::Append(const Instruction& instruction) {
  instructions_.push_back(instruction);
  return static_cast<int>(instructions_.size()) - 1;
}

int Expression::Input(int number, DataType type) { return Append({kInput, type, {number}}); }

int Expression::Constant(double value, DataType type) {
  alignas(double) std::byte rounded[sizeof(double)];
  CastElements(&value, DataType::kF64, rounded, type, 1);
  CastElements(rounded, type, &value, DataType::kF64, 1);
  return Append({kConstant, type, {}, value});
}

int Expression::Cast(int argument, DataType type) { return Append({kCast, type, {argument}}); }

int Expression::Apply(Function function, std::span<const int> arguments) {
  const Signature& signature = SignatureOf(function);
  RIDGELINE_REQUIRE(function > kCast && arguments.size() == signature.arity,
                    "{} cannot be applied to {} arguments", signature.name, arguments.size());
  RequireFunction(function);
  const DataType type = instructions_[arguments.back()].type;
  Instruction instruction{function, signature.gives_bool ? DataType::kBool : type};
  for (size_t i = 0; i < arguments.size(); ++i) {
    const DataType given = instructions_[arguments[i]].type;
    if (function == kSelect && i == 0) {
      RIDGELINE_REQUIRE(given == DataType::kBool, "a condition must be bool, not {}",
                        NameOf(given));
    } else {
      RIDGELINE_REQUIRE(given == type, "{} needs operands of one type, not {} and {}",
                        signature.name, NameOf(given), NameOf(type));
    }
    instruction.arguments[i] = arguments[i];
  }
  RIDGELINE_REQUIRE((signature.domain & DomainOf(type)) != 0, "{} is not defined for {}",
                    signature.name, NameOf(type));
  return Append(instruction);
}

int Expression::Inline(const Expression& other, std::span<const int> inputs) {
  std::vector<int> places;
  for (const Instruction& instruction : other.instructions_) {
    places.push_back(instruction.function == kInput ? inputs[instruction.arguments[0]]
                                                    : Append(Renumbered(instruction, places)));
  }
  return places.back();
}

Expression Expression::Pruned(int result) const {
  std::vector<bool> needed(result + 1);
  needed[result] = true;
  for (int i = result; i >= 0; --i) {
    const Instruction& instruction = instructions_[i];
    if (!needed[i]) continue;
    for (const int argument : std::span(instruction.arguments, ArityOf(instruction.function))) {
      needed[argument] = true;
    }
  }

  Expression pruned;
  std::vector<int> places(result + 1);
  // Constants are compared by their bits, so that NaN equals itself and -0 differs from 0.
  std::map<std::tuple<Function, DataType, int, int, int, uint64_t>, int> seen;
  for (int i = 0; i <= result; ++i) {
    if (!needed[i]) continue;
    const Instruction instruction = Renumbered(instructions_[i], places);
    const auto& [first, second, third] = instruction.arguments;
    const auto [entry, is_new] =
        seen.try_emplace({instruction.function, instruction.type, first, second, third,
                          std::bit_cast<uint64_t>(instruction.constant)});
    if (is_new) entry->second = pruned.Append(instruction);
    places[i] = entry->second;
  }
  return pruned;
}

std::string Expression::ToString() const {
  std::string text;
  for (const Instruction& instruction : instructions_) {
    if (!text.empty()) text += "; ";
    text += NameOf(instruction.function);
    if (instruction.function <= kCast) text += fmt::format("<{}>", NameOf(instruction.type));
    text += '(';
    if (instruction.function == kConstant) text += fmt::format("{}", instruction.constant);
    if (instruction.function == kInput) text += std::to_string(instruction.arguments[0]);
    for (size_t i = 0; i < ArityOf(instruction.function); ++i) {
      text += fmt::format("{}%{}", i > 0 ? ", " : "", instruction.arguments[i]);
    }
    text += ')';
  }
  return text;
}

}  // namespace ridgeline
