// The common casts, and functions of other types than float32, as plain loops in wider vectors.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/integers.cc"
#include <hwy/foreach_target.h>

#include <functional>
#include <span>

#include "devices/cpu/simd/vector-inl.h"
#include "ops/block_loop.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

using block_loop::CastTo;
using block_loop::Select;

// Inlining the plain loop compiles it for this target.
template <class Formula, class Result, class... Arguments>
HWY_FLATTEN void Block(const BlockOperand* arguments, std::byte* out, int64_t out_row_stride,
                       int64_t rows, int64_t columns) {
  block_loop::ComputeBlock<Formula, Result, Arguments...>(arguments, out, out_row_stride, rows,
                                                          columns);
}

// scalar::Cast, with masks for its branches.
template <class To>
struct Saturate {
  To operator()(float x) const {
    using Limits = std::numeric_limits<To>;
    constexpr auto kEnd = -static_cast<float>(Limits::min());
    const int32_t inside = -static_cast<int32_t>(std::abs(x) < kEnd);
    const auto whole = static_cast<To>(std::bit_cast<float>(std::bit_cast<int32_t>(x) & inside));
    return whole | (-static_cast<To>(x >= kEnd) & Limits::max()) |
           (-static_cast<To>(x <= -kEnd) & Limits::min());
  }
};

// scalar::Divide through float64, which is exact. A divisor of 0 or -1 multiplies instead.
struct DivideWords {
  uint32_t operator()(int32_t a, int32_t b) const {
    const int32_t special = -static_cast<int32_t>(static_cast<uint32_t>(b) + 1 <= 1);
    const int32_t divisor = (b & ~special) | (special & 1);
    const auto quotient =
        static_cast<int32_t>(static_cast<double>(a) / static_cast<double>(divisor));
    return static_cast<uint32_t>(quotient) * static_cast<uint32_t>((b & special) | (~special & 1));
  }
};

template <auto kFunction>
struct Calling {
  auto operator()(auto... arguments) const { return kFunction(arguments...); }
};

struct Entry {
  Function function;
  DataType argument;
  DataType result;
  BlockFunction block;
};

// A function of elements of type T, which it sees as `Argument`.
template <class T, class Argument, class Formula>
constexpr Entry Binary(Function function, Formula /*formula*/) {
  constexpr bool kTest = std::is_same_v<std::invoke_result_t<Formula, Argument, Argument>, bool>;
  return {function, kDataTypeOf<T>, kTest ? DataType::kBool : kDataTypeOf<T>,
          Block<Formula, std::conditional_t<kTest, bool, Argument>, Argument, Argument>};
}

template <class T, class Argument, class Formula>
constexpr Entry Unary(Function function, Formula /*formula*/) {
  return {function, kDataTypeOf<T>, kDataTypeOf<T>, Block<Formula, Argument, Argument>};
}

template <class From, class To, class Formula = CastTo<To>>
constexpr Entry kConversion = {Function::kCast, kDataTypeOf<From>, kDataTypeOf<To>,
                               Block<Formula, To, From>};

using enum Function;

// `Wrapping` is the type in which the arithmetic of T cannot overflow.
template <class T, class Wrapping>
constexpr Entry kArithmetic[] = {
    Binary<T, Wrapping>(kAdd, std::plus<>()),
    Binary<T, Wrapping>(kSubtract, std::minus<>()),
    Binary<T, Wrapping>(kMultiply, std::multiplies<>()),
    Unary<T, Wrapping>(kNegate, std::negate<>()),
    Unary<T, T>(kAbs, Calling<scalar::Abs<T>>()),
    Binary<T, T>(kMin, Calling<scalar::Min<T>>()),
    Binary<T, T>(kMax, Calling<scalar::Max<T>>()),
    Binary<T, T>(kEqual, std::equal_to<>()),
    Binary<T, T>(kLess, std::less<>()),
    Binary<T, T>(kLessEqual, std::less_equal<>()),
    {kSelect, kDataTypeOf<T>, kDataTypeOf<T>, Block<Select, T, uint8_t, T, T>},
};

constexpr Entry kOthers[] = {
    kConversion<int64_t, float>,
    kConversion<int64_t, bool>,
    kConversion<int64_t, int32_t>,
    kConversion<int32_t, int64_t>,
    kConversion<uint8_t, int32_t>,
    kConversion<int8_t, int32_t>,
    kConversion<int16_t, int32_t>,
    kConversion<int16_t, int64_t>,
    kConversion<float, bool>,
    kConversion<float, int64_t, Saturate<int64_t>>,
    kConversion<float, double>,
    kConversion<double, float>,
    {kCast, DataType::kBool, DataType::kI64, Block<CastTo<int64_t>, int64_t, uint8_t>},
    {kDivide, DataType::kI32, DataType::kI32, Block<DivideWords, uint32_t, int32_t, int32_t>},
    Binary<double, double>(kDivide, std::divides<>()),
    Unary<double, double>(kSqrt, [](double x) { return std::sqrt(x); }),
    Unary<int32_t, int32_t>(kNot, std::bit_not<>()),
    Unary<bool, uint8_t>(kNot, std::logical_not<>()),
    Binary<bool, uint8_t>(kAnd, std::bit_and<>()),
    Binary<bool, uint8_t>(kOr, std::bit_or<>()),
    Binary<bool, uint8_t>(kXor, std::bit_xor<>()),
    Binary<bool, uint8_t>(kEqual, std::equal_to<>()),
};

BlockFunction FindIntegerFunction(Function function, DataType argument, DataType result) {
  const std::span<const Entry> tables[] = {
      kArithmetic<int32_t, uint32_t>, kArithmetic<int64_t, uint64_t>, kArithmetic<uint8_t, uint8_t>,
      kArithmetic<double, double>, kOthers};
  for (const std::span<const Entry> table : tables) {
    for (const Entry& entry : table) {
      if (entry.function == function && entry.argument == argument && entry.result == result) {
        return entry.block;
      }
    }
  }
  return nullptr;
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddIntegerKernels<HWY_TARGET>(Simd& simd) {
  simd.find_integer_function = HWY_NAMESPACE::FindIntegerFunction;
}
