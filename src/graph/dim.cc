#include "graph/dim.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "base/check.h"
#include "graph/polynomial.h"

namespace ridgeline {
namespace {

using Kind = Atom::Kind;

int64_t FloorQuotient(int64_t a, int64_t b) {
  RIDGELINE_REQUIRE(b != 0, "a size of {} is divided by zero", a);
  if (b == -1) return CheckedMultiply(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

// The function, if `term` is a multiple of a lone one.
const Atom* FunctionOf(const Monomial& term) {
  const bool lone = term.factors.size() == 1 && term.factors[0]->kind != Kind::kSymbol;
  return lone ? term.factors[0].get() : nullptr;
}

bool HasPositiveDivisor(const Atom& atom) {
  return atom.kind == Kind::kQuotient && atom.arguments[1].known() && atom.arguments[1].value() > 0;
}

// Replaces functions by their bounds, one at a time, until the sign is plain or `steps` run out.
bool ProveNonNegative(const Dim& dim, int& steps) {
  if (Polynomial(dim).IsPlainlyNonNegative()) return true;
  for (const Monomial& term : Polynomial::SymbolicTerms(dim)) {
    const Atom* atom = FunctionOf(term);
    if (atom == nullptr) continue;
    if (--steps < 0) return false;
    const int64_t weight = term.coefficient;
    const Dim rest = dim - Polynomial({term}).ToDim();
    if (atom->kind == Kind::kQuotient) {
      if (!HasPositiveDivisor(*atom)) continue;
      // a - (n - 1) <= n floor(a / n) <= a.
      const Dim& divisor = atom->arguments[1];
      const Dim bound = atom->arguments[0] - (weight > 0 ? divisor - 1 : 0);
      if (ProveNonNegative(rest * divisor + bound * weight + (divisor - 1), steps)) return true;
      continue;
    }
    // The other functions equal one of their arguments; min and max are also bounded by each.
    const auto holds = [&](const Dim& bound) {
      return ProveNonNegative(rest + bound * weight, steps);
    };
    const bool one_suffices = atom->kind == (weight > 0 ? Kind::kMax : Kind::kMin);
    if (one_suffices ? std::ranges::any_of(atom->arguments, holds)
                     : std::ranges::all_of(atom->arguments, holds)) {
      return true;
    }
  }
  return false;
}

bool IsAtLeast(const Dim& a, const Dim& b) {
  if (a.known() && b.known()) return a.value() >= b.value();
  // Exporters write the extremes for "no bound".
  if (a == std::numeric_limits<int64_t>::max()) return true;
  if (b == std::numeric_limits<int64_t>::min()) return true;
  constexpr int kProofSteps = 16;
  int steps = kProofSteps;
  try {
    return ProveNonNegative(a - b, steps);
  } catch (const InvalidError&) {
    return false;  // An overflow proves nothing.
  }
}

// The arguments of kind(a, b), with nested calls flattened, as a sorted set.
Dims ArgumentSet(Kind kind, const Dim& a, const Dim& b) {
  Dims arguments;
  for (const Dim* side : {&a, &b}) {
    const Atom* atom = Polynomial::AsAtom(*side);
    if (atom != nullptr && atom->kind == kind) {
      arguments.insert(arguments.end(), atom->arguments.begin(), atom->arguments.end());
    } else {
      arguments.push_back(*side);
    }
  }
  std::ranges::sort(arguments, [](const Dim& left, const Dim& right) {
    return std::is_lt(Polynomial::Compare(left, right));
  });
  arguments.erase(std::unique(arguments.begin(), arguments.end()), arguments.end());
  return arguments;
}

Dim Call(Kind kind, Dims arguments) {
  const bool non_negative = kind == Kind::kMax
                                ? std::ranges::any_of(arguments, &Dim::IsNonNegative)
                                : std::ranges::all_of(arguments, &Dim::IsNonNegative);
  return Polynomial::Of(
      Atom{.kind = kind, .non_negative = non_negative, .arguments = std::move(arguments)});
}

Dim Extreme(Kind kind, const Dim& a, const Dim& b) {
  const auto beats = [kind](const Dim& winner, const Dim& loser) {
    return kind == Kind::kMax ? IsAtLeast(winner, loser) : IsAtLeast(loser, winner);
  };
  if (a == b || beats(a, b)) return a;
  if (beats(b, a)) return b;
  Dims arguments = ArgumentSet(kind, a, b);
  std::erase_if(arguments, [&](const Dim& argument) {
    return argument != b && b.known() && beats(b, argument);
  });
  return arguments.size() == 1 ? arguments[0] : Call(kind, std::move(arguments));
}

// floor(a / n) for n > 0, as a whole part plus a quotient whose coefficients lie in [0, n).
Dim DivideByInteger(const Dim& a, int64_t divisor) {
  std::vector<Monomial> whole = Polynomial(a).terms();
  std::vector<Monomial> remainder = whole;
  int64_t common = divisor;
  for (size_t i = 0; i < whole.size(); ++i) {
    whole[i].coefficient = FloorQuotient(whole[i].coefficient, divisor);
    int64_t& rest = remainder[i].coefficient;
    rest = rest % divisor + (rest % divisor < 0 ? divisor : 0);
    if (!remainder[i].factors.empty()) common = std::gcd(common, rest);
  }
  for (Monomial& term : remainder) term.coefficient /= common;
  divisor /= common;

  Dim whole_part = Polynomial(std::move(whole)).ToDim();
  const Dim numerator = Polynomial(std::move(remainder)).ToDim();
  if (numerator.known()) return whole_part;
  // floor((floor(x / m) + r) / n) = floor((x + m r) / (m n)), so strided layers do not nest.
  for (const Monomial& term : Polynomial::SymbolicTerms(numerator)) {
    const Atom* inner = FunctionOf(term);
    if (inner == nullptr || term.coefficient != 1 || !HasPositiveDivisor(*inner)) continue;
    constexpr int64_t kMaxMergedDivisor = 1 << 20;
    const int64_t inner_divisor = inner->arguments[1].value();
    if (inner_divisor > kMaxMergedDivisor / divisor) continue;
    const Dim rest = numerator - Polynomial({term}).ToDim();
    return whole_part +
           DivideByInteger(inner->arguments[0] + rest * inner_divisor, inner_divisor * divisor);
  }
  return whole_part + Call(Kind::kQuotient, {numerator, divisor});
}

Dim SubstituteAtom(const Atom& atom, const std::function<Dim(Dim::SymbolId)>& replacement) {
  if (atom.kind == Kind::kSymbol) return replacement(atom.id);
  Dim result = atom.arguments[0].Substitute(replacement);
  for (const Dim& argument : std::span(atom.arguments).subspan(1)) {
    const Dim next = argument.Substitute(replacement);
    if (atom.kind == Kind::kQuotient) result = FloorDivide(result, next);
    if (atom.kind == Kind::kMin) result = Min(result, next);
    if (atom.kind == Kind::kMax) result = Max(result, next);
    if (atom.kind == Kind::kBroadcast) result = Broadcast(result, next);
  }
  return result;
}

void CollectSymbols(const Dim& dim, std::vector<Dim::SymbolId>& symbols) {
  for (const Monomial& term : Polynomial::SymbolicTerms(dim)) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Kind::kSymbol && std::ranges::find(symbols, atom->id) == symbols.end()) {
        symbols.push_back(atom->id);
      }
      for (const Dim& argument : atom->arguments) CollectSymbols(argument, symbols);
    }
  }
}

// Quotes a name that could be read as a formula.
std::string SymbolText(const Atom& symbol) {
  if (symbol.name.empty()) return "?" + std::to_string(symbol.id);
  if (symbol.name.find_first_of(" *(),[]?'") == std::string::npos &&
      symbol.name.find_first_not_of("-0123456789") != std::string::npos) {
    return symbol.name;
  }
  std::string text = "'";
  for (const char letter : symbol.name) text.append(letter == '\'' ? 2 : 1, letter);
  return text + "'";
}

std::string ListText(std::span<const Dim> dims) {
  std::string text;
  for (const Dim& dim : dims) text += (text.empty() ? "" : ", ") + dim.ToString();
  return text;
}

std::string AtomText(const Atom& atom) {
  if (atom.kind == Kind::kSymbol) return SymbolText(atom);
  constexpr const char* kNames[] = {"", "floor_divide", "min", "max", "broadcast"};
  return fmt::format("{}({})", kNames[static_cast<int>(atom.kind)], ListText(atom.arguments));
}

}  // namespace

Dim Dim::Symbol(std::string name) { return Polynomial::Fresh(std::move(name), true); }

std::optional<Dim::SymbolId> Dim::AsSymbol() const {
  const Atom* atom = Polynomial::AsAtom(*this);
  if (atom == nullptr || atom->kind != Kind::kSymbol) return std::nullopt;
  return atom->id;
}

std::vector<Dim::SymbolId> Dim::Symbols() const {
  std::vector<SymbolId> symbols;
  CollectSymbols(*this, symbols);
  return symbols;
}

Dim Dim::Substitute(const std::function<Dim(SymbolId)>& replacement) const {
  Dim sum = constant_;
  for (const Monomial& term : Polynomial::SymbolicTerms(*this)) {
    Dim product = term.coefficient;
    for (const auto& atom : term.factors) product = product * SubstituteAtom(*atom, replacement);
    sum = sum + product;
  }
  return sum;
}

bool Dim::HasEqualTerms(const Dim& other) const {
  return std::is_eq(Polynomial::Compare(*this, other));
}

bool Dim::IsNonNegative() const { return IsAtLeast(*this, 0); }

std::string Dim::ToString() const {
  if (known()) return std::to_string(constant_);
  std::string text;
  const Polynomial polynomial(*this);
  for (const Monomial& term : polynomial.terms()) {
    std::string product;
    if (term.coefficient != 1 || term.factors.empty()) product = std::to_string(term.coefficient);
    for (const auto& atom : term.factors) product += (product.empty() ? "" : "*") + AtomText(*atom);
    if (text.empty()) {
      text = product;
    } else {
      text += term.coefficient < 0 ? " - " + product.substr(1) : " + " + product;
    }
  }
  return text;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (!a.known() && !b.known()) return (Polynomial(a) + Polynomial(b)).ToDim();
  Dim sum = a.known() ? b : a;
  sum.constant_ = CheckedAdd(a.constant_, b.constant_);
  return sum;
}

Dim operator-(const Dim& a, const Dim& b) {
  // Negating the lowest integer overflows even where the difference does not.
  if (b.known() && b.constant_ < 0) return a + -(b.constant_ + 1) + 1;
  return a + b * -1;
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.known() && b.known()) return CheckedMultiply(a.constant_, b.constant_);
  if (a == 1) return b;
  if (b == 1) return a;
  return (Polynomial(a) * Polynomial(b)).ToDim();
}

Dim FloorDivide(const Dim& a, const Dim& b) {
  if (a.known() && b.known()) return FloorQuotient(a.constant_, b.constant_);
  RIDGELINE_REQUIRE(b != 0, "a size of {} is divided by zero", a.ToString());
  if (b == 1) return a;
  if (b.known()) {
    return b.constant_ > 0 ? DivideByInteger(a, b.constant_) : FloorDivide(0 - a, 0 - b);
  }
  Polynomial dividend(a);
  Polynomial divisor(b);
  if (const auto quotient = dividend.DivideExactly(divisor)) return quotient->ToDim();
  Polynomial::CancelCommonFactors(dividend, divisor);
  const Dim reduced = divisor.ToDim();
  if (reduced.known()) return FloorDivide(dividend.ToDim(), reduced);
  return Call(Kind::kQuotient, {dividend.ToDim(), reduced});
}

Dim Min(const Dim& a, const Dim& b) {
  if (a.known() && b.known()) return std::min(a.constant_, b.constant_);
  return Extreme(Kind::kMin, a, b);
}

Dim Max(const Dim& a, const Dim& b) {
  if (a.known() && b.known()) return std::max(a.constant_, b.constant_);
  return Extreme(Kind::kMax, a, b);
}

Dim Broadcast(const Dim& a, const Dim& b) {
  if (a == 1) return b;
  if (b == 1 || a == b) return a;
  RIDGELINE_REQUIRE(!Conflict(a, b), "sizes {} and {} do not broadcast", a.constant_, b.constant_);
  if (a.known()) return a;
  if (b.known()) return b;
  return Call(Kind::kBroadcast, ArgumentSet(Kind::kBroadcast, a, b));
}

Dim Product(std::span<const Dim> dims) {
  Dim product = 1;
  for (const Dim& dim : dims) product = product * dim;
  return product;
}

Dims BroadcastShapes(std::span<const Dim> a, std::span<const Dim> b) {
  const std::span<const Dim> longer = a.size() >= b.size() ? a : b;
  const std::span<const Dim> shorter = a.size() >= b.size() ? b : a;
  Dims shape(longer.begin(), longer.end());
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    Dim& size = shape[longer.size() - shorter.size() + axis];
    RIDGELINE_REQUIRE(!Conflict(size, shorter[axis]) || size == 1 || shorter[axis] == 1,
                      "shapes {} and {} do not broadcast", ToString(a), ToString(b));
    size = Broadcast(size, shorter[axis]);
  }
  return shape;
}

std::optional<std::vector<int64_t>> KnownValues(std::span<const Dim> dims) {
  std::vector<int64_t> values;
  values.reserve(dims.size());
  for (const Dim& dim : dims) {
    if (!dim.known()) return std::nullopt;
    values.push_back(dim.value());
  }
  return values;
}

std::string ToString(std::span<const Dim> dims) { return "[" + ListText(dims) + "]"; }

}  // namespace ridgeline
