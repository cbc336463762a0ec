#include "devices/cpu/rescaler.h"

#include <bit>
#include <cmath>
#include <utility>

#include "ops/block_function.h"

namespace ridgeline::cpu {
namespace {

int64_t SizeOrZero(DataType type) {
  return type == DataType::kUndefined ? 0 : static_cast<int64_t>(SizeOf(type));
}

bool IsSigned(DataType type) { return type != DataType::kU8 && type != DataType::kU16; }

// x * multiplier * 2^raise, as (x << alignment) * word.
struct Factor {
  Factor(int64_t multiplier, int raise, DataType type) {
    const double raised = std::ldexp(static_cast<double>(multiplier), raise);
    alignment = multiplier == 0 ? 0 : std::max(std::ilogb(raised) - 29, 0);
    word = std::ldexp(raised, -alignment);
    const int64_t size = SizeOrZero(type);
    const int64_t room = size >= 4 ? 30 : (IsSigned(type) ? 32 : 31) - 8 * size;
    fits = std::abs(raised) < 0x1p53 * std::ldexp(1, raise) && word == std::trunc(word) &&
           alignment <= room;
  }

  int alignment;
  double word;
  bool fits;
};

}  // namespace

Rescaler::Rescaler(const Machine& machine, Rescale op, const Tensor& parameters, DataType x_type,
                   DataType other_type)
    : op_(std::move(op)),
      parameters_(parameters.Copy()),
      x_type_(x_type == DataType::kI64 ? DataType::kI32 : x_type),
      other_type_(other_type),
      table_stride_(parameters.shape()[0] + machine.simd.lanes),
      table_(kRescaleRows * table_stride_) {
  RescaleKind kind{parameters.type() == DataType::kF32, false, SizeOf(x_type_),
                   static_cast<size_t>(SizeOrZero(other_type)), SizeOf(op_.type)};
  for (int64_t column = 0; column < (uniform() ? table_stride_ : parameters.shape()[0]); ++column) {
    if (!FillColumn(column, kind)) return;
  }
  fast_ = machine.simd.integer->find_rescaler(kind);
}

// The kernel keeps the high word of each sum, so all terms are raised until the shift is 32 or
// more.
bool Rescaler::FillColumn(int64_t column, RescaleKind& kind) {
  const auto entry = [&](RescaleRow row) -> int32_t& {
    return table_[row * table_stride_ + column];
  };
  const int64_t first = uniform() ? 0 : 4 * column;
  if (kind.floats) {
    for (const RescaleRow row : {kMultiplierRow, kOtherMultiplierRow, kBiasRow}) {
      entry(row) = std::bit_cast<int32_t>(parameters_.data<float>()[first + row]);
    }
    return true;
  }
  const auto& terms =
      *reinterpret_cast<const RescaleTerms<int64_t>*>(parameters_.data<int64_t>() + first);
  const int raise = std::max(32 - static_cast<int>(terms.shift), 0);
  const int shift = static_cast<int>(terms.shift) + raise;
  const Factor x(terms.multiplier, raise, x_type_);
  const Factor other(kind.other_size > 0 ? terms.other_multiplier : 0, raise, other_type_);
  const double bias = std::abs(std::ldexp(static_cast<double>(terms.bias), raise));
  if (!x.fits || !other.fits || bias >= 0x1p61 || op_.zero_point != 0) return false;
  if (kind.x_size == sizeof(int32_t) && x.alignment > 0) {
    // An x that saturates must still outweigh the other terms.
    const double rest = bias + std::ldexp(std::abs(other.word), other.alignment + 16);
    if (std::abs(x.word) * 0x1p30 < rest + std::ldexp(1, shift + 17)) return false;
    kind.aligns_words = true;
  }
  entry(kMultiplierRow) = static_cast<int32_t>(x.word);
  entry(kOtherMultiplierRow) = static_cast<int32_t>(other.word);
  entry(kBiasRow) = static_cast<int32_t>(terms.bias << raise);
  entry(kBiasHighRow) = static_cast<int32_t>(terms.bias << raise >> 32);
  entry(kShiftRow) = shift - 32;
  entry(kAlignmentRow) = x.alignment;
  entry(kOtherAlignmentRow) = other.alignment;
  return true;
}

Rescaler::Operands Rescaler::At(DataType x_type, const void* x, int64_t x_stride,
                                const std::byte* other, std::byte* out, int64_t stride,
                                int64_t offset) const {
  return {x_type,
          static_cast<const std::byte*>(x),
          x_stride,
          other + offset * SizeOrZero(other_type_),
          out + offset * SizeOrZero(op_.type),
          stride};
}

void Rescaler::Run(const Operands& at, int64_t rows, int64_t first_channel, int64_t columns) const {
  if (fast_ == nullptr || at.x_type != x_type_) return RunPlain(at, rows, first_channel, columns);
  fast_({at.x, at.x_stride, at.other, at.out, at.stride, rows, columns,
         table_.data() + (uniform() ? 0 : first_channel), table_stride_, uniform(),
         IsSigned(x_type_), IsSigned(other_type_), static_cast<int32_t>(op_.low - op_.zero_point),
         static_cast<int32_t>(op_.high - op_.zero_point), static_cast<int32_t>(op_.zero_point)});
}

void Rescaler::RunPlain(const Operands& at, int64_t rows, int64_t first_channel,
                        int64_t columns) const {
  constexpr int64_t kChunk = 256;
  int64_t values[kChunk];
  int64_t others[kChunk] = {};
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t start = 0; start < columns; start += kChunk) {
      const int64_t count = std::min(kChunk, columns - start);
      const int64_t index = row * at.stride + start;
      CastElements(at.x + (row * at.x_stride + start) * SizeOrZero(at.x_type), at.x_type, values,
                   DataType::kI64, count);
      if (other_type_ != DataType::kUndefined) {
        CastElements(at.other + index * SizeOrZero(other_type_), other_type_, others,
                     DataType::kI64, count);
      }
      Dispatch(TypeList<int64_t, float>(), parameters_.type(), [&]<class Number>() {
        const auto* terms = reinterpret_cast<const RescaleTerms<Number>*>(parameters_.raw_data());
        const int64_t step = uniform() ? 0 : 1;
        for (int64_t i = 0; i < count; ++i) {
          values[i] = op_.Apply(terms[(first_channel + start + i) * step], values[i], others[i]);
        }
      });
      CastElements(values, DataType::kI64, at.out + index * SizeOrZero(op_.type), op_.type, count);
    }
  }
}

}  // namespace ridgeline::cpu
