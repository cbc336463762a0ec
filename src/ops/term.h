// Formulas in which each function adds one Elementwise node.
#pragma once

#include "ops/elementwise.h"

namespace ridgeline {

// A value, and where to add the nodes that use it.
struct Term {
  DataType type() const { return value->fact.type; }
  Term As(DataType other) const { return {builder, Cast(*builder, value, other)}; }
  // A scalar of this term's type.
  Term Constant(double number) const { return {builder, builder->Scalar(type(), number)}; }

  Builder* builder = nullptr;
  Value* value = nullptr;
};

template <class... Terms>
Term Call(Function function, Term first, Terms... rest) {
  return {first.builder, Apply(*first.builder, function, {first.value, rest.value...})};
}

inline Term operator+(Term a, Term b) { return Call(Function::kAdd, a, b); }
inline Term operator-(Term a, Term b) { return Call(Function::kSubtract, a, b); }
inline Term operator*(Term a, Term b) { return Call(Function::kMultiply, a, b); }
inline Term operator/(Term a, Term b) { return Call(Function::kDivide, a, b); }
inline Term operator<(Term a, Term b) { return Call(Function::kLess, a, b); }
inline Term operator+(Term a, double b) { return a + a.Constant(b); }
inline Term operator*(Term a, double b) { return b == 1 ? a : a * a.Constant(b); }
inline Term operator/(Term a, double b) { return b == 1 ? a : a / a.Constant(b); }
inline Term operator<(Term a, double b) { return a < a.Constant(b); }
inline Term operator>(Term a, double b) { return a.Constant(b) < a; }

inline Term Select(Term condition, Term a, Term b) {
  return Call(Function::kSelect, condition, a, b);
}

}  // namespace ridgeline
