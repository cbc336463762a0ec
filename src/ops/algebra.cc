#include "ops/algebra.h"

#include <array>

#include "base/check.h"
#include "base/type_dispatch.h"
#include "ops/elementwise.h"
#include "ops/hypercomplex.h"
#include "ops/matmul.h"
#include "ops/parameters.h"
#include "ops/rearrange.h"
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
  Number<kDimension> result = Product(a, Conjugate(scaled.parts));
  for (size_t i = 0; i < kDimension; ++i) {
    result[i] = Select(scaled.largest > 0, result[i] / scaled.squares, a[i]) / scaled.largest;
  }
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

}  // namespace

void RequireParts(const Fact& x, int64_t dimension) {
  RIDGELINE_REQUIRE(!x.shape || (x.rank() > 0 && !Conflict(x.dims().back(), dimension)),
                    "the last axis of {} must have {} parts", x.ToString(), dimension);
}

std::string Algebra::Attributes() const {
  return fmt::format("kind={} dimension={}", static_cast<int>(kind), dimension);
}

std::vector<Fact> Algebra::Infer(Facts inputs) const {
  const size_t count = kind == Kind::kMultiply || kind == Kind::kDivide ? 2 : 1;
  RequireInputCount(inputs, count, count);
  const DataType type = inputs[0]->type;
  RIDGELINE_REQUIRE(IsFloat(type) || kind == Kind::kMultiply || kind == Kind::kConjugate,
                    "it needs floats, not {}", inputs[0]->ToString());
  Expression sum;  // For its rules on types and broadcasting.
  const int arguments[] = {sum.Input(0, type), sum.Input(static_cast<int>(count) - 1, type)};
  sum.Apply(kAdd, arguments);
  for (const Fact* input : inputs) {
    RequireType(*input, type, "each input");
    RequireParts(*input, dimension);
  }
  std::optional<Dims> shape = Elementwise(sum).Infer(inputs).front().shape;
  if (shape) shape->pop_back();
  if (shape && kind != Kind::kMagnitude) shape->emplace_back(dimension);
  return {{type, shape}};
}

std::vector<Value*> Algebra::Decompose(Builder& builder, std::span<Value* const> inputs) const {
  std::vector<Value*> checked;
  checked.reserve(inputs.size());
  for (Value* input : inputs) {  // A reshape refuses a last axis that only a run tells.
    Value* shape =
        Join(builder, {SizesOf(builder, input, 0, -1), builder.Integers({dimension})}, 0);
    const bool known = input->fact.shape && input->fact.dims().back().known();
    checked.push_back(known ? input : ReshapeTo(builder, input, shape));
  }
  return {(dimension == 2 ? TakeApart<2> : TakeApart<4>)(kind, builder, checked)};
}

// Row (k, i) of the real matrix is unit i times row k of b.
Value* AlgebraMatMul(Builder& builder, Value* a, Value* b, int64_t dimension) {
  RequireParts(a->fact, dimension);
  std::vector<float> units(dimension * dimension);
  for (int64_t i = 0; i < dimension; ++i) units[i * dimension + i] = 1;
  Value* basis = builder.Constant(Tensor::From<float>({dimension, 1, dimension}, units));
  Value* real = builder.Add(Algebra(Algebra::Kind::kMultiply, dimension),
                            {Cast(builder, basis, b->fact.type), InsertAxes(builder, b, {-3})});
  const auto reshaped = [&](Value* x, int64_t kept, std::vector<Value*> sizes) {
    sizes.insert(sizes.begin(), SizesOf(builder, x, 0, kept));
    return ReshapeTo(builder, x, Join(builder, std::move(sizes), 0));
  };
  const auto with_parts = [&](Value* x, int64_t axis) {
    return ApplyScalar(builder, kMultiply, SizeOfAxis(builder, x, axis),
                       static_cast<double>(dimension));
  };
  Value* product =
      builder.Add(MatMul(), {reshaped(a, -2, {with_parts(a, -2)}),
                             reshaped(real, -4, {with_parts(b, -3), with_parts(b, -2)})});
  return reshaped(product, -1, {SizeOfAxis(builder, b, -2), builder.Integers({dimension})});
}

}  // namespace ridgeline
