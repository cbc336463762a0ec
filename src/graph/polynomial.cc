#include "graph/polynomial.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <utility>

#include "base/check.h"

namespace ridgeline {

struct Dim::Terms {
  std::vector<Monomial> list;
  size_t size = 0;  // Of the whole tree.
};

namespace {

// Bounds the cost of every operation, and the depth of every recursion.
constexpr size_t kMaxSize = 192;

std::strong_ordering CompareAtoms(const std::shared_ptr<const Atom>& a,
                                  const std::shared_ptr<const Atom>& b) {
  if (a == b) return std::strong_ordering::equal;
  if (a->kind != b->kind) return a->kind <=> b->kind;
  if (a->id != b->id) return a->id <=> b->id;
  return std::lexicographical_compare_three_way(a->arguments.begin(), a->arguments.end(),
                                                b->arguments.begin(), b->arguments.end(),
                                                Polynomial::Compare);
}

bool Precedes(const std::shared_ptr<const Atom>& a, const std::shared_ptr<const Atom>& b) {
  return std::is_lt(CompareAtoms(a, b));
}

std::strong_ordering CompareFactors(const Factors& a, const Factors& b) {
  if (a.size() != b.size()) return b.size() <=> a.size();
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(),
                                                CompareAtoms);
}

std::strong_ordering CompareTerms(const Monomial& a, const Monomial& b) {
  if (a.coefficient != b.coefficient) return a.coefficient <=> b.coefficient;
  return CompareFactors(a.factors, b.factors);
}

Factors Without(const Factors& factors, const Factors& removed) {
  Factors rest;
  std::ranges::set_difference(factors, removed, std::back_inserter(rest), Precedes);
  return rest;
}

constexpr char kOverflow[] = "a size overflows 64 bits";

}  // namespace

int64_t CheckedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  RIDGELINE_REQUIRE(!__builtin_add_overflow(a, b, &sum), "{}: {} + {}", kOverflow, a, b);
  return sum;
}

int64_t CheckedMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  RIDGELINE_REQUIRE(!__builtin_mul_overflow(a, b, &product), "{}: {} * {}", kOverflow, a, b);
  return product;
}

Polynomial::Polynomial(std::vector<Monomial> terms) {
  std::ranges::sort(terms, [](const Monomial& a, const Monomial& b) {
    return std::is_lt(CompareFactors(a.factors, b.factors));
  });
  for (Monomial& term : terms) {
    if (!terms_.empty() && std::is_eq(CompareFactors(terms_.back().factors, term.factors))) {
      terms_.back().coefficient = CheckedAdd(terms_.back().coefficient, term.coefficient);
    } else {
      terms_.push_back(std::move(term));
    }
  }
  std::erase_if(terms_, [](const Monomial& term) { return term.coefficient == 0; });
}

Polynomial::Polynomial(const Dim& dim) {
  if (!dim.known()) terms_ = dim.terms_->list;
  if (dim.constant_ != 0) terms_.push_back({dim.constant_, {}});
}

Dim Polynomial::Of(Atom atom) {
  return Polynomial({Monomial{1, {std::make_shared<const Atom>(std::move(atom))}}}).ToDim();
}

Dim Polynomial::Fresh(std::string name, bool non_negative) {
  static std::atomic<Dim::SymbolId> next_id = 1;
  return Of(Atom{.non_negative = non_negative, .id = next_id++, .name = std::move(name)});
}

std::span<const Monomial> Polynomial::SymbolicTerms(const Dim& dim) {
  if (dim.known()) return {};
  return dim.terms_->list;
}

const Atom* Polynomial::AsAtom(const Dim& dim) {
  const std::span<const Monomial> terms = SymbolicTerms(dim);
  const bool lone = dim.constant_ == 0 && terms.size() == 1 && terms[0].coefficient == 1 &&
                    terms[0].factors.size() == 1;
  return lone ? terms[0].factors[0].get() : nullptr;
}

std::strong_ordering Polynomial::Compare(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_ || a.terms_ == b.terms_) return a.constant_ <=> b.constant_;
  const std::span<const Monomial> left = SymbolicTerms(a);
  const std::span<const Monomial> right = SymbolicTerms(b);
  return std::lexicographical_compare_three_way(left.begin(), left.end(), right.begin(),
                                                right.end(), CompareTerms);
}

void Polynomial::CancelCommonFactors(Polynomial& a, Polynomial& b) {
  Factors common = b.terms_.front().factors;
  for (const Polynomial* side : {&a, &b}) {
    for (const Monomial& term : side->terms_)
      common = Without(common, Without(common, term.factors));
  }
  for (Polynomial* side : {&a, &b}) {
    for (Monomial& term : side->terms_) term.factors = Without(term.factors, common);
  }
}

bool Polynomial::IsPlainlyNonNegative() const {
  return std::ranges::all_of(terms_, [](const Monomial& term) {
    return term.coefficient > 0 && std::ranges::all_of(term.factors, &Atom::non_negative);
  });
}

Polynomial Polynomial::operator+(const Polynomial& other) const {
  std::vector<Monomial> terms = terms_;
  terms.insert(terms.end(), other.terms_.begin(), other.terms_.end());
  return Polynomial(std::move(terms));
}

Polynomial Polynomial::operator*(const Polynomial& other) const {
  std::vector<Monomial> terms;
  for (const Monomial& a : terms_) {
    for (const Monomial& b : other.terms_) {
      terms.push_back({CheckedMultiply(a.coefficient, b.coefficient), {}});
      std::ranges::merge(a.factors, b.factors, std::back_inserter(terms.back().factors), Precedes);
    }
  }
  return Polynomial(std::move(terms));
}

std::optional<Polynomial> Polynomial::DivideExactly(const Polynomial& divisor) const {
  const Monomial& lead = divisor.terms_.front();
  std::vector<Monomial> quotient;
  Polynomial remainder = *this;
  while (!remainder.terms_.empty()) {
    const Monomial& next = remainder.terms_.front();
    const int64_t negated = CheckedMultiply(next.coefficient, -1);
    if (quotient.size() == kMaxSize || negated % lead.coefficient != 0 ||
        !Without(lead.factors, next.factors).empty()) {
      return std::nullopt;
    }
    const Monomial step = {negated / lead.coefficient, Without(next.factors, lead.factors)};
    quotient.push_back({-step.coefficient, step.factors});
    remainder = remainder + divisor * Polynomial({step});
  }
  return Polynomial(std::move(quotient));
}

Dim Polynomial::ToDim() const {
  Dim dim;
  Dim::Terms symbolic;
  for (const Monomial& term : terms_) {
    if (term.factors.empty()) {
      dim.constant_ = term.coefficient;
      continue;
    }
    symbolic.list.push_back(term);
    for (const auto& atom : term.factors) {
      ++symbolic.size;
      for (const Dim& argument : atom->arguments) {
        symbolic.size += argument.known() ? 1 : argument.terms_->size;
      }
    }
  }
  if (symbolic.size > kMaxSize) return Fresh({}, IsPlainlyNonNegative());
  if (symbolic.size > 0) dim.terms_ = std::make_shared<const Dim::Terms>(std::move(symbolic));
  return dim;
}

}  // namespace ridgeline
