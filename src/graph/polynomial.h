// The canonical form behind a symbolic Dim. Only dim.cc needs it.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/dim.h"

namespace ridgeline {

// These throw an InvalidError on overflow.
int64_t CheckedAdd(int64_t a, int64_t b);
int64_t CheckedMultiply(int64_t a, int64_t b);

// A factor that a polynomial does not look into.
struct Atom {
  enum class Kind : uint8_t { kSymbol, kQuotient, kMin, kMax, kBroadcast };

  Kind kind = Kind::kSymbol;
  bool non_negative = false;
  Dim::SymbolId id = 0;
  std::string name;
  Dims arguments;  // A quotient has two. The other functions have a sorted set.
};

using Factors = std::vector<std::shared_ptr<const Atom>>;

struct Monomial {
  int64_t coefficient = 0;
  Factors factors;  // Sorted, with repeats. The constant term has none.
};

// A sum of terms that are not zero, in falling graded lexicographic order.
class Polynomial {
 public:
  // Sorts and collects `terms`.
  explicit Polynomial(std::vector<Monomial> terms);
  explicit Polynomial(const Dim& dim);

  static Dim Of(Atom atom);
  static Dim Fresh(std::string name, bool non_negative);

  // The terms of `dim` but for the constant one, without a copy.
  static std::span<const Monomial> SymbolicTerms(const Dim& dim);
  // The atom, if `dim` is nothing more.
  static const Atom* AsAtom(const Dim& dim);
  // An arbitrary total order, in which only equal Dims tie.
  static std::strong_ordering Compare(const Dim& a, const Dim& b);

  // Divides both by the factors that all their terms share.
  static void CancelCommonFactors(Polynomial& a, Polynomial& b);

  const std::vector<Monomial>& terms() const { return terms_; }
  // Whether no coefficient and no factor can be negative.
  bool IsPlainlyNonNegative() const;

  Polynomial operator+(const Polynomial& other) const;
  Polynomial operator*(const Polynomial& other) const;
  // The quotient, if there is no remainder. `divisor` is not zero.
  std::optional<Polynomial> DivideExactly(const Polynomial& divisor) const;

  // A fresh unknown if this is too large.
  Dim ToDim() const;

 private:
  std::vector<Monomial> terms_;
};

}  // namespace ridgeline
