#include "ops/integer_functions.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/check.h"
#include "base/strides.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

int64_t DivideDown(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

int32_t WeightAt(const IntegerSoftmax& op, int32_t distance) {
  constexpr int kBits = IntegerSoftmax::kFractionBits;
  const int64_t exponent =
      std::min(distance, IntegerSoftmax::kMaxDistance) * op.multiplier >> op.shift;
  const auto fraction = static_cast<int32_t>(exponent % (1 << kBits));
  int32_t power = 0;
  for (int degree = 3; degree >= 0; --degree) {
    power = IntegerSoftmax::kCoefficients[degree] - (fraction * power >> kBits);
  }
  return power >> std::min<int64_t>(exponent >> kBits, 31);
}

}  // namespace

std::string Lookup::Attributes() const {
  return fmt::format("fraction_bits={}{}", fraction_bits, adds_relu ? " adds_relu" : "");
}

std::vector<Fact> Lookup::Infer(Facts inputs) const {
  RequireInputCount(inputs, 2, 2);
  RequireType(*inputs[0], DataType::kI16, "the input");
  RequireType(*inputs[1], DataType::kI16, "the table");
  const Shape shape = inputs[1]->KnownShape().value_or(Shape());
  RIDGELINE_REQUIRE(shape.size() == 1 && shape[0] > 4 && shape[0] <= 32769 &&
                        std::has_single_bit(static_cast<uint64_t>(shape[0] - 1)),
                    "a table has 2^n + 1 entries, from 5 to 32769, but this is {}",
                    inputs[1]->ToString());
  RIDGELINE_REQUIRE(
      fraction_bits > 0 && fraction_bits <= 16 && shape[0] - 1 <= 65536 >> fraction_bits,
      "a table of {} entries cannot have {} fraction bits", shape[0], fraction_bits);
  return {Fact{DataType::kI16, inputs[0]->shape}};
}

int16_t Lookup::At(std::span<const int16_t> table, int16_t x) const {
  const int64_t reach = std::ssize(table) / 2 << fraction_bits;
  const int64_t position = std::clamp<int64_t>(x, -reach, reach - 1) + reach;
  const int16_t* entry = &table[position >> fraction_bits];
  const int64_t rise = (entry[1] - entry[0]) * (position & ((1 << fraction_bits) - 1));
  const int64_t y = entry[0] + ((rise + (1 << (fraction_bits - 1))) >> fraction_bits);
  return static_cast<int16_t>(std::min<int64_t>(y + (adds_relu && x > 0 ? x : 0), INT16_MAX));
}

void Lookup::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const std::span<const int16_t> table(inputs[1].data<int16_t>(), inputs[1].size());
  const auto* x = inputs[0].data<int16_t>();
  std::transform(x, x + inputs[0].size(), outputs[0].data<int16_t>(),
                 [&](int16_t value) { return At(table, value); });
}

std::string IntegerSoftmax::Attributes() const {
  return fmt::format("multiplier={} shift={}{}", multiplier, shift,
                     zeroes_masked ? " zeroes_masked" : "");
}

std::vector<Fact> IntegerSoftmax::Infer(Facts inputs) const {
  RequireInputCount(inputs, 1, 2);
  RIDGELINE_REQUIRE(multiplier >= 0 && multiplier <= 32768 && shift >= 0 && shift <= 30,
                    "the multiplier {} and the shift {} are out of range", multiplier, shift);
  for (const Fact* input : inputs) {
    RequireType(*input, DataType::kI16, "an input");
    if (!input->shape) return {Fact{DataType::kI16}};
    RIDGELINE_REQUIRE(
        input->rank() > 0 && !Conflict(input->dims().back(), inputs[0]->dims().back()),
        "{} does not have the rows of {}", input->ToString(), inputs[0]->ToString());
  }
  Dims shape = BroadcastShapes(inputs.front()->dims(), inputs.back()->dims());
  shape.back() = inputs[0]->dims().back();
  return {Fact{DataType::kI16, std::move(shape)}};
}

void IntegerSoftmax::Compute(std::span<const Tensor> inputs,
                             std::span<const Tensor> outputs) const {
  const Shape& shape = outputs[0].shape();
  const auto row_of = [&](const Tensor& x, int64_t start) {
    return x.data<int16_t>() + OffsetOf(start, shape, BroadcastStrides(x.layout(), shape));
  };
  std::vector<int32_t> row(shape.back());
  for (int64_t start = 0; start < outputs[0].size(); start += shape.back()) {
    std::copy_n(row_of(inputs[0], start), row.size(), row.begin());
    if (inputs.size() > 1) {
      std::transform(row.begin(), row.end(), row_of(inputs[1], start), row.begin(),
                     [](int32_t x, int32_t mask) { return mask == kMask ? kMasked : x + mask; });
    }
    const int32_t peak = std::ranges::max(row);
    int64_t sum = 0;
    for (int32_t& x : row) sum += x = WeightAt(*this, peak - x);
    const int64_t reciprocal = Reciprocal(peak, sum);
    std::ranges::transform(row, outputs[0].data<int16_t>() + start, [&](int32_t weight) {
      return std::min<int64_t>((weight * reciprocal + (int64_t{1} << 32)) >> 33, 32767);
    });
  }
}

std::string IntegerNorm::Attributes() const {
  return fmt::format("axis_count={} epsilon={}{}", axis_count, epsilon,
                     centered ? " centered" : "");
}

std::vector<Fact> IntegerNorm::Infer(Facts inputs) const {
  RequireInputCount(inputs, 1, 1);
  const Fact& x = *inputs[0];
  RequireType(x, DataType::kI16, "the input");
  RIDGELINE_REQUIRE(epsilon >= 0 && epsilon <= int64_t{1} << 50, "epsilon cannot be {}", epsilon);
  RIDGELINE_REQUIRE(
      axis_count > 0 && std::cmp_less_equal(axis_count, x.shape ? x.rank() : kMaxRank),
      "cannot normalise the last {} axes of {}", axis_count, x.ToString());
  const Dim count = x.shape ? Product(std::span(x.dims()).last(axis_count)) : Dim::Unknown();
  RIDGELINE_REQUIRE(!count.known() || count.value() <= kMaxCount,
                    "fixed point normalises at most {} values together, not {}", kMaxCount,
                    count.ToString());
  return {Fact{DataType::kI32, x.shape}};
}

IntegerNorm::Terms IntegerNorm::TermsOf(int64_t count, int64_t sum, int64_t squares) const {
  const int64_t mean = centered ? DivideDown(kMeanUnit * sum + count / 2, count) : 0;
  const int64_t deviations =
      kMeanUnit * (kMeanUnit * squares - 2 * mean * sum) + count * mean * mean;
  // Under 2^52, the root of a float64 has the right whole part.
  const auto root =
      static_cast<int64_t>(std::sqrt(std::max<int64_t>(deviations / count + epsilon, 4096)));
  return {static_cast<int32_t>(mean), static_cast<int32_t>((int64_t{1} << 36) / root)};
}

void IntegerNorm::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const int64_t count = ElementCount(std::span(inputs[0].shape()).last(axis_count));
  for (int64_t start = 0; start < outputs[0].size(); start += count) {
    const std::span row(inputs[0].data<int16_t>() + start, count);
    int64_t sum = 0;
    int64_t squares = 0;
    for (const int64_t x : row) {
      sum += x;
      squares += x * x;
    }
    const Terms terms = TermsOf(count, sum, squares);
    std::ranges::transform(row, outputs[0].data<int32_t>() + start, [&](int64_t x) {
      return (kMeanUnit * x - terms.mean) * terms.reciprocal >> 22;
    });
  }
}

}  // namespace ridgeline
