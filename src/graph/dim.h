// Integers that may depend on sizes that are not known until a run.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ridgeline {

// An integer, or a polynomial over symbols and a few functions of them, in a canonical form:
//
//   Dim batch = Dim::Symbol("x.0");
//   FloorDivide(batch * 12 * 64, batch * 12) == 64
//
// Shape rules are written once on Dims. The passes run them with symbols; binding runs them with
// integers, which allocate nothing. Arithmetic that overflows throws an InvalidError. An
// expression that grows past a fixed size becomes a fresh unknown, so that cost stays linear.
class Dim {
 public:
  using SymbolId = uint64_t;

  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor)

  // A size (so never negative) that equals only its own copies.
  static Dim Symbol(std::string name);
  // The same, for a size that a rule cannot work out.
  static Dim Unknown() { return Symbol({}); }

  bool known() const { return terms_ == nullptr; }
  int64_t value() const { return constant_; }  // Requires known().

  // The symbol's identity, if this is a lone symbol.
  std::optional<SymbolId> AsSymbol() const;
  // Every symbol that this depends on, once each.
  std::vector<SymbolId> Symbols() const;
  // This, with each symbol replaced.
  Dim Substitute(const std::function<Dim(SymbolId)>& replacement) const;

  // These answer true only where it is proven, for every value of the symbols.
  bool operator==(const Dim& other) const {
    return constant_ == other.constant_ && (terms_ == other.terms_ || HasEqualTerms(other));
  }
  bool IsNonNegative() const;

  // Two Dims print alike only if they are equal, provided that named symbols differ in name.
  std::string ToString() const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  // Rounds towards minus infinity. Throws an InvalidError if `b` is the integer 0; a symbolic `b`
  // is taken not to be 0.
  friend Dim FloorDivide(const Dim& a, const Dim& b);
  friend Dim Min(const Dim& a, const Dim& b);
  friend Dim Max(const Dim& a, const Dim& b);
  // The size to which `a` and `b` broadcast; associative, commutative and idempotent, so residual
  // networks keep small expressions. Throws an InvalidError if they are integers that clash.
  friend Dim Broadcast(const Dim& a, const Dim& b);

 private:
  friend class Polynomial;
  struct Terms;

  bool HasEqualTerms(const Dim& other) const;

  int64_t constant_;
  std::shared_ptr<const Terms> terms_;
};

using Dims = std::vector<Dim>;

// Whether `a` and `b` are integers that differ. Rules check with this, and leave the rest to
// binding, when everything is an integer.
inline bool Conflict(const Dim& a, const Dim& b) {
  return a.known() && b.known() && a.value() != b.value();
}

inline Dim DivideUp(const Dim& a, const Dim& b) { return FloorDivide(a + (b - 1), b); }

Dim Product(std::span<const Dim> dims);

// NumPy's rule. Throws an InvalidError that shows both shapes.
Dims BroadcastShapes(std::span<const Dim> a, std::span<const Dim> b);

// The integers, if all are known.
std::optional<std::vector<int64_t>> KnownValues(std::span<const Dim> dims);

std::string ToString(std::span<const Dim> dims);

}  // namespace ridgeline
