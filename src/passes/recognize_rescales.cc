// A Quantize of a clamped sum of scaled integers becomes one Rescale, or nothing at all if it only
// undoes a Dequantize.
#include <algorithm>
#include <cmath>

#include "ops/block_function.h"
#include "ops/elementwise.h"
#include "ops/quantize.h"
#include "ops/rescale.h"
#include "passes/channelwise.h"
#include "passes/passes.h"
#include "passes/patterns.h"

namespace ridgeline {
namespace {

using enum Function;
using enum Quantize::Input;

// The sum of each term's integers times its gain, and a bias.
class LinearForm {
 public:
  struct Term {
    Value* integers;
    Channelwise gain;
  };

  // Adds `gain` times `value`, if that has such a form.
  bool Add(Value* value, const Channelwise& gain, int depth = 0) {
    constexpr int kMaxDepth = 8;
    if (value->MadeBy<Dequantize>() != nullptr) return AddDequantized(value, gain);
    if (value->uses == 1 && depth < kMaxDepth && AddFunction(value, gain, depth + 1)) return true;
    const bool is_integer = NarrowTypes::With<int32_t, int64_t>::Contains(value->fact.type);
    if (is_integer) terms.push_back({value, gain});
    return is_integer;
  }

  std::vector<Term> terms;
  Channelwise bias;

 private:
  std::optional<Channelwise> Constant(const Value* operand, const Value* x) {
    auto constant = Channelwise::Of(operand, x);
    if (!constant || !constant->Matches(channels_)) return std::nullopt;
    if (!constant->uniform()) channels_ = *constant;
    return constant;
  }

  bool AddDequantized(const Value* value, const Channelwise& gain) {
    Value* x = InputOf(value);
    const auto scale = Constant(InputOf(value, kScale), x);
    const auto zero = Constant(InputOf(value, kZeroPoint), x);
    if (!scale || !zero) return false;
    terms.push_back({x, gain * *scale});
    bias = bias + terms.back().gain * *zero * Channelwise{{-1}};
    return true;
  }

  // Of integers, only an int32 bias is looked through: narrower sums may wrap.
  bool AddFunction(const Value* value, const Channelwise& gain, int depth) {
    const bool is_float = value->fact.type == DataType::kF32;
    if (is_float && IsApplication(value, kCast) && !IsFloat(InputOf(value)->fact.type)) {
      return Add(InputOf(value), gain, depth);
    }
    if (const auto product = WithConstant(value, kMultiply); product && is_float) {
      const auto factor = Constant(product->operand, product->x);
      return factor && Add(product->x, gain * *factor, depth);
    }
    if (const auto sum = WithConstant(value, kAdd)) {
      const bool is_bias = is_float || sum->x->MadeBy<IntegerProduct>() != nullptr;
      const auto offset = is_bias ? Constant(sum->operand, sum->x) : std::nullopt;
      if (offset) bias = bias + gain * *offset;
      return offset && Add(sum->x, gain, depth);
    }
    return is_float && IsApplication(value, kAdd) &&
           HaveSameShape(InputOf(value, 0), InputOf(value, 1)) &&
           Add(InputOf(value, 0), gain, depth) && Add(InputOf(value, 1), gain, depth);
  }

  Channelwise channels_;  // Any of the constants that are not uniform.
};

bool Undoes(const Value* quantized) {
  const Value* real = InputOf(quantized);
  if (real->MadeBy<Dequantize>() == nullptr || InputOf(real)->fact.type != quantized->fact.type) {
    return false;
  }
  const auto scale = Channelwise::Of(InputOf(real, kScale), real);
  const auto zero = Channelwise::Of(InputOf(real, kZeroPoint), real);
  const auto is_usual = [](double step) { return step > 0x1p-100 && step < 0x1p100; };
  return scale && zero && std::ranges::all_of(scale->values, is_usual) &&
         HaveSameShape(real, InputOf(real)) &&
         scale == Channelwise::Of(InputOf(quantized, kScale), real) &&
         zero == Channelwise::Of(InputOf(quantized, kZeroPoint), real);
}

// Moves the clamps with which `x` ends into the rescale, and returns what they clamp.
Value* TakeClamps(Value* x, double scale, Rescale& op) {
  for (const Function function : {kMin, kMax}) {
    const std::optional<Application> clamp =
        x->uses == 1 ? WithConstant(x, function) : std::nullopt;
    const std::optional<double> bound = clamp ? ScalarFor(clamp->operand, clamp->x) : std::nullopt;
    if (!bound || std::isnan(*bound)) continue;
    const float steps = std::nearbyint(static_cast<float>(*bound) / static_cast<float>(scale));
    (function == kMin ? op.high : op.low) = static_cast<int64_t>(
        std::clamp<double>(steps + static_cast<double>(op.zero_point), op.low, op.high));
    x = clamp->x;
  }
  return x;
}

// Nothing if a result could be other than finite.
std::optional<Tensor> ParametersOf(const LinearForm& form, int64_t& axis) {
  const Channelwise other = form.terms.size() > 1 ? form.terms[1].gain : Channelwise();
  const Channelwise all = form.terms[0].gain + other + form.bias;
  std::vector<double> numbers;
  for (size_t i = 0; i < all.values.size(); ++i) {
    numbers.insert(numbers.end(), {form.terms[0].gain[i], other[i], form.bias[i], 0});
  }
  if (!std::ranges::all_of(numbers, [](double x) { return std::abs(x) < 0x1p60; })) return {};
  axis = all.axis;
  return Converted(Tensor::From({std::ssize(all.values), 4}, numbers), DataType::kF32);
}

Value* Recognize(Value* value, Builder& builder) {
  if (value->MadeBy<Quantize>() == nullptr) return nullptr;
  if (Undoes(value)) return InputOf(InputOf(value));
  const std::optional<double> scale = ScalarFor(InputOf(value, kScale), InputOf(value));
  const std::optional<double> zero = ScalarFor(InputOf(value, kZeroPoint), InputOf(value));
  if (!scale || !zero || !(*scale > 0)) return nullptr;
  Rescale op(value->fact.type, 0);
  op.zero_point = static_cast<int64_t>(*zero);
  LinearForm form;
  if (!form.Add(TakeClamps(InputOf(value), *scale, op), {{1 / *scale}}) || form.terms.size() > 2) {
    return nullptr;
  }
  const auto is_narrow = [](const LinearForm::Term& term) {
    return NarrowTypes::Contains(term.integers->fact.type);
  };
  if (!is_narrow(form.terms.back())) std::ranges::reverse(form.terms);
  if (form.terms.size() > 1 && !is_narrow(form.terms.back())) return nullptr;
  const std::optional<Tensor> parameters = ParametersOf(form, op.axis);
  if (!parameters) return nullptr;
  std::vector<Value*> inputs = {form.terms[0].integers, builder.Constant(*parameters)};
  if (form.terms.size() > 1) inputs.push_back(form.terms[1].integers);
  return builder.Add(op, inputs);
}

}  // namespace

void RecognizeRescales(Graph& graph) { RewriteValues(graph, &Recognize); }

}  // namespace ridgeline
