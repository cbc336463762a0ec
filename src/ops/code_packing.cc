// Words are little-endian, so a row of them is a row of bytes in the same bit order.
#include "ops/code_packing.h"

#include <algorithm>
#include <bit>

#include "base/check.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

// Calls visit(codes, count, words, first_bit) for each group.
template <class Visit>
void ForEachGroup(const CodeFormat& format, const Tensor& codes, const Tensor& words, Visit visit) {
  const int64_t length = codes.shape().back();
  const size_t row_bytes = words.shape().back() * SizeOf(words.type());
  for (int64_t row = 0, rows = codes.size() / length; row < rows; ++row) {
    for (int64_t first = 0; first < length; first += format.group_size) {
      visit(codes.data<uint8_t>() + row * length + first,
            std::min(format.group_size, length - first),
            reinterpret_cast<uint8_t*>(words.raw_data()) + row * row_bytes,
            first / format.group_size * format.group_bits);
    }
  }
}

Dims RowsOf(const Fact& x) {
  RIDGELINE_REQUIRE(x.rank() >= 1, "the input needs an axis");
  return x.dims();
}

}  // namespace

CodeFormat::CodeFormat(int64_t radix, int64_t group_size, DataType word_type)
    : radix(radix), group_size(group_size), word_type(word_type) {
  RIDGELINE_REQUIRE(word_type == DataType::kU8 || word_type == DataType::kU32,
                    "the words must be uint8 or uint32, not {}", NameOf(word_type));
  bool fits = radix >= 2 && radix <= 256 && group_size >= 1;
  int64_t values = 1;
  for (int64_t i = 0; fits && i < group_size; ++i) {
    fits = !__builtin_mul_overflow(values, radix, &values);
  }
  RIDGELINE_REQUIRE(fits, "radix {} must be from 2 to 256, and to the power {} from 2 to 2^63 - 1",
                    radix, group_size);
  group_bits = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(values - 1)));
}

Dim CodeFormat::WordCount(const Dim& codes) const {
  return DivideUp(DivideUp(codes, group_size) * group_bits,
                  8 * static_cast<int64_t>(SizeOf(word_type)));
}

std::string CodeFormat::ToString() const {
  return fmt::format("{}^{} in {}", radix, group_size, NameOf(word_type));
}

std::vector<Fact> PackCodes::Infer(Facts inputs) const {
  RequireInputCount(inputs, 1, 1);
  RequireType(*inputs[0], DataType::kU8, "the codes");
  if (!inputs[0]->shape) return {{format.word_type}};
  Dims shape = RowsOf(*inputs[0]);
  shape.back() = format.WordCount(shape.back());
  return {{format.word_type, shape}};
}

void PackCodes::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  std::fill_n(outputs[0].raw_data(), outputs[0].layout().bytes(), std::byte{0});
  ForEachGroup(format, inputs[0], outputs[0],
               [&](const uint8_t* codes, int64_t count, uint8_t* bytes, int64_t first_bit) {
                 uint64_t number = 0;
                 while (count-- > 0) number = number * format.radix + codes[count];
                 for (int64_t bit = first_bit; bit < first_bit + format.group_bits; ++bit) {
                   bytes[bit / 8] |= (number >> (bit - first_bit) & 1) << bit % 8;
                 }
               });
}

std::vector<Fact> UnpackCodes::Infer(Facts inputs) const {
  RequireInputCount(inputs, 2, 2);
  RequireType(*inputs[0], format.word_type, "the words");
  RequireType(*inputs[1], DataType::kI64, "the count");
  RequireOneElement(*inputs[1], "the count");
  if (!inputs[0]->shape) return {{DataType::kU8}};
  Dims shape = RowsOf(*inputs[0]);
  const std::optional<Shape> count = inputs[1]->KnownIntegers();
  RIDGELINE_REQUIRE(
      !count || (count->front() >= 0 && !Conflict(format.WordCount(count->front()), shape.back())),
      "{} words do not hold {} codes", shape.back().ToString(), count->front());
  shape.back() = count ? Dim(count->front()) : Dim::Unknown();
  return {{DataType::kU8, shape}};
}

void UnpackCodes::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  ForEachGroup(format, outputs[0], inputs[0],
               [&](uint8_t* codes, int64_t count, const uint8_t* bytes, int64_t first_bit) {
                 uint64_t number = 0;
                 for (int64_t bit = first_bit + format.group_bits; bit-- > first_bit;) {
                   number = number << 1 | (bytes[bit / 8] >> bit % 8 & 1);
                 }
                 for (int64_t i = 0; i < count; ++i, number /= format.radix) {
                   codes[i] = number % format.radix;
                 }
               });
}

}  // namespace ridgeline
