#include "ops/algebra.h"

#include <array>

#include "base/check.h"
#include "base/type_dispatch.h"
#include "ops/elementwise.h"
#include "ops/hypercomplex.h"
#include "ops/integer_product.h"
#include "ops/matmul.h"
#include "ops/parameters.h"
#include "ops/rearrange.h"
#include "ops/reduce.h"
#include "ops/term.h"

namespace ridgeline {
namespace {

using enum Function;

template <size_t kDimension>
using Number = std::array<Term, kDimension>;

template <size_t kDimension>
Number<kDimension> Product(const Number<kDimension>& a, const Number<kDimension>& b) {
  Number<kDimension> product;
  HypercomplexProduct<kDimension>(a.data(), b.data(), product.data());
  return product;
}

template <size_t kDimension>
Number<kDimension> Conjugate(Number<kDimension> x) {
  for (size_t i = 1; i < kDimension; ++i) x[i] = Call(kNegate, x[i]);
  return x;
}

// x = largest * parts, so that the squares of the parts neither overflow nor vanish.
template <size_t kDimension>
struct Scaled {
  explicit Scaled(const Number<kDimension>& x, size_t first = 0)
      : parts(x), largest(Call(kAbs, x[first])) {
    for (size_t i = first + 1; i < kDimension; ++i) largest = Call(kMax, largest, Call(kAbs, x[i]));
    for (size_t i = first; i < kDimension; ++i) {
      const Term unit = Select(x[i] < 0, x[i].Constant(-1), x[i].Constant(1));
      parts[i] = Select(Call(kEqual, Call(kAbs, x[i]), largest), unit, x[i] / largest);
      squares = i == first ? parts[i] * parts[i] : squares + parts[i] * parts[i];
    }
  }

  Term Magnitude() const { return largest * Call(kSqrt, squares); }

  Number<kDimension> parts;
  Term largest;
  Term squares;
};

template <size_t kDimension>
Number<kDimension> Quotient(const Number<kDimension>& a, const Number<kDimension>& b) {
  const Scaled scaled(b);
  Number<kDimension> dividend;
  Number<kDimension> inverse = Conjugate(scaled.parts);
  for (size_t i = 0; i < kDimension; ++i) {
    dividend[i] = a[i] / scaled.largest;
    inverse[i] = inverse[i] / scaled.squares;
  }
  Number<kDimension> result = Product(dividend, inverse);
  for (size_t i = 0; i < kDimension; ++i)
    result[i] = Select(scaled.largest > 0, result[i], dividend[i]);
  return result;
}

// exp(s + v) = exp(s) (cos |v| + sin |v| v / |v|).
template <size_t kDimension>
Number<kDimension> Exponential(Number<kDimension> x) {
  const Term angle = kDimension == 2 ? x[1] : Scaled(x, 1).Magnitude();
  const Term length = Call(kExp, x[0]);
  const Term sine = length * Call(kSin, angle);
  x[0] = length * Call(kCos, angle);
  for (size_t i = 1; i < kDimension; ++i) {
    x[i] = Select(Call(kEqual, x[i], x[i].Constant(0)), x[i],
                  kDimension == 2 ? sine : sine * (x[i] / angle));
  }
  return x;
}

template <size_t kDimension>
Value* TakeApart(Algebra::Kind kind, Builder& builder, std::span<Value* const> inputs) {
  std::vector<Number<kDimension>> numbers(inputs.size());
  for (size_t n = 0; n < inputs.size(); ++n) {
    for (int64_t i = 0; i < std::ssize(numbers[n]); ++i) {
      numbers[n][i] = {&builder, SliceAxis(builder, inputs[n], -1, i, i + 1)};
    }
  }
  using Kind = Algebra::Kind;
  if (kind == Kind::kMagnitude)
    return RemoveAxes(builder, Scaled(numbers[0]).Magnitude().value, {-1});
  const Number<kDimension> result = kind == Kind::kMultiply    ? Product(numbers[0], numbers[1])
                                    : kind == Kind::kDivide    ? Quotient(numbers[0], numbers[1])
                                    : kind == Kind::kConjugate ? Conjugate(numbers[0])
                                                               : Exponential(numbers[0]);
  std::vector<Value*> parts;
  parts.reserve(kDimension);
  for (const Term& part : result) parts.push_back(part.value);
  return Join(builder, parts, -1);
}

// A constant b is turned only once.
bool HasFewRows(const Fact& a, const Fact& b) {
  const Dim& rows = a.dims().end()[-3];
  const Dim& depth = a.dims().end()[-2];
  return !b.is_constant() && rows.known() &&
         rows.value() * kFewRowsRatio <= (depth.known() ? depth.value() : kFewRowsRatio);
}

}  // namespace

void RequireParts(const Fact& x, int64_t dimension) {
  RIDGELINE_REQUIRE(!x.shape || (x.rank() > 0 && !Conflict(x.dims().back(), dimension)),
                    "the last axis of {} must have {} parts", x.ToString(), dimension);
}

Value* CheckedParts(Builder& builder, Value* x, int64_t dimension) {
  RequireParts(x->fact, dimension);
  if (x->fact.shape && x->fact.dims().back().known()) return x;
  return ReshapeTo(builder, x,
                   Join(builder, {SizesOf(builder, x, 0, -1), builder.Integers({dimension})}, 0));
}

DataType WidenedType(DataType a, DataType b) {
  if (!NarrowTypes::Contains(a) || !NarrowTypes::Contains(b)) return a;
  return SizeOf(a) + SizeOf(b) < 4 ? DataType::kI32 : DataType::kI64;
}

std::string Algebra::Attributes() const {
  return fmt::format("kind={} dimension={}", static_cast<int>(kind), dimension);
}

std::vector<Fact> Algebra::Infer(Facts inputs) const {
  const size_t count = kind == Kind::kMultiply || kind == Kind::kDivide ? 2 : 1;
  RequireInputCount(inputs, count, count);
  const DataType type =
      kind == Kind::kMultiply ? WidenedType(inputs[0]->type, inputs[1]->type) : inputs[0]->type;
  RIDGELINE_REQUIRE(IsFloat(type) || kind == Kind::kMultiply, "it needs floats, not {}",
                    inputs[0]->ToString());
  for (const Fact* input : inputs) {
    if (type == inputs[0]->type) RequireType(*input, type, "each input");
    RequireParts(*input, dimension);
  }
  Expression sum;  // For its rule on broadcasting.
  const int arguments[] = {sum.Input(0, type), sum.Input(1, type)};
  sum.Apply(kAdd, arguments);
  const Fact first{type, inputs.front()->shape};
  const Fact last{type, inputs.back()->shape};
  std::optional<Dims> shape = Elementwise(sum).Infer(std::array{&first, &last}).front().shape;
  if (shape) shape->pop_back();
  if (shape && kind != Kind::kMagnitude) shape->emplace_back(dimension);
  return {{type, shape}};
}

std::vector<Value*> Algebra::Decompose(Builder& builder, std::span<Value* const> inputs) const {
  std::vector<Value*> wide(inputs.begin(), inputs.end());
  if (kind == Kind::kMultiply) {
    const DataType type = WidenedType(inputs[0]->fact.type, inputs[1]->fact.type);
    for (Value*& input : wide) input = Cast(builder, input, type);
  }
  return {(dimension == 2 ? TakeApart<2> : TakeApart<4>)(kind, builder, wide)};
}

// Each way multiplies something by every unit: b, or the products of b with each part of a.
Value* AlgebraMatMul(Builder& builder, Value* a, Value* b, int64_t dimension) {
  RIDGELINE_REQUIRE(IsFloat(a->fact.type), "it needs floats, not {}", a->fact.ToString());
  std::vector<float> units(dimension * dimension);
  for (int64_t i = 0; i < dimension; ++i) units[i * dimension + i] = 1;
  Value* basis = builder.Constant(Tensor::From<float>({dimension, 1, dimension}, units));
  const auto turned = [&](Value* x) {
    return builder.Add(Algebra(Algebra::Kind::kMultiply, dimension),
                       {Cast(builder, basis, b->fact.type), x});
  };
  const auto reshaped = [&](Value* x, int64_t kept, std::vector<Value*> sizes) {
    sizes.insert(sizes.begin(), SizesOf(builder, x, 0, kept));
    return ReshapeTo(builder, x, Join(builder, std::move(sizes), 0));
  };
  const auto with_parts = [&](Value* x, int64_t axis) {
    return ApplyScalar(builder, kMultiply, SizeOfAxis(builder, x, axis),
                       static_cast<double>(dimension));
  };
  Value* parts = builder.Integers({dimension});
  Value* columns = SizeOfAxis(builder, b, -2);
  if (HasFewRows(a->fact, b->fact)) {
    Value* rows =
        reshaped(SwapAxes(builder, a, -1, -2), -3, {with_parts(a, -3), SizeOfAxis(builder, a, -2)});
    Value* products = builder.Add(MatMul(), {rows, reshaped(b, -2, {with_parts(b, -2)})});
    Value* terms =
        turned(reshaped(products, -2, {SizeOfAxis(builder, a, -3), parts, columns, parts}));
    return RemoveAxes(
        builder, builder.Add(Reduce(Reduce::Kind::kSum), {terms, builder.Integers({-3})}), {-3});
  }
  // Row (k, i) of the real matrix is unit i times row k of b.
  Value* real =
      reshaped(turned(InsertAxes(builder, b, {-3})), -4, {with_parts(b, -3), with_parts(b, -2)});
  Value* product = builder.Add(MatMul(), {reshaped(a, -2, {with_parts(a, -2)}), real});
  return reshaped(product, -1, {columns, parts});
}

}  // namespace ridgeline
