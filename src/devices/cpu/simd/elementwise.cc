// The float32 functions of the elementwise language.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/elementwise.cc"
#include <hwy/foreach_target.h>

#include "devices/cpu/simd/rare_math-inl.h"
#include "ops/function_signatures.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

using Mask = hn::Mask<Floats>;

// Reads one row of an operand.
template <class Lanes>
struct RowReader;

template <>
struct RowReader<Vector> {
  HWY_INLINE RowReader(const BlockOperand& operand, int64_t row)
      : data(reinterpret_cast<const float*>(operand.data) + row * operand.row_stride),
        dense(operand.column_stride != 0),
        first(Splat(*data)) {}

  template <class Count>
  HWY_INLINE Vector At(int64_t column, Count count) const {
    return dense ? Read(data + column, count) : first;
  }

  const float* data;
  bool dense;
  Vector first;
};

// An argument that is one number for the whole block.
struct Uniform {};

template <>
struct RowReader<Uniform> {
  HWY_INLINE RowReader(const BlockOperand& operand, int64_t /*row*/)
      : value(Splat(*reinterpret_cast<const float*>(operand.data))) {}

  template <class Count>
  HWY_INLINE Vector At(int64_t /*column*/, Count /*count*/) const {
    return value;
  }

  Vector value;
};

template <>
struct RowReader<Mask> {
  HWY_INLINE RowReader(const BlockOperand& operand, int64_t row)
      : data(reinterpret_cast<const uint8_t*>(operand.data) + row * operand.row_stride),
        dense(operand.column_stride != 0) {}

  template <class Count>
  HWY_INLINE Mask At(int64_t column, Count count) const {
    uint8_t bytes[kLanes] = {};
    dense ? std::memcpy(bytes, data + column, CountOf(count)) : std::memset(bytes, *data, kLanes);
    const hn::RebindToSigned<Floats> words;
    const auto flags = hn::PromoteTo(words, hn::LoadU(hn::Rebind<uint8_t, Floats>(), bytes));
    return hn::RebindMask(Floats(), hn::Gt(flags, hn::Zero(words)));
  }

  const uint8_t* data;
  bool dense;
};

template <class Count>
HWY_INLINE void WriteResult(Vector value, std::byte* out, int64_t index, Count count) {
  Write(value, reinterpret_cast<float*>(out) + index, count);
}

template <class Count>
HWY_INLINE void WriteResult(Mask value, std::byte* out, int64_t index, Count count) {
  const hn::RebindToSigned<Floats> words;
  const hn::Rebind<uint8_t, Floats> narrow;
  uint8_t bytes[kLanes];
  const auto flags = hn::IfThenElseZero(hn::RebindMask(words, value), hn::Set(words, 1));
  hn::StoreU(hn::DemoteTo(narrow, flags), narrow, bytes);
  std::memcpy(out + index, bytes, CountOf(count));
}

template <auto kFunction, class... Readers>
HWY_INLINE void ApplyToVectors(std::byte* out, int64_t start, int64_t columns, Readers... readers) {
  for (int64_t column = 0; column < columns; column += kLanes)
    WriteResult(kFunction(readers.At(column, Whole())...), out, start + column, Whole());
}

template <auto kFunction, class... Lanes, size_t... kIndices>
HWY_INLINE void ApplyToRows(const BlockOperand* arguments, std::byte* out, int64_t out_row_stride,
                            int64_t rows, int64_t columns, std::index_sequence<kIndices...>) {
  const BlockOperand operands[] = {arguments[kIndices]...};
  const int64_t rest = columns % kLanes;
  const int64_t whole = columns - rest;
  for (int64_t row = 0; whole > 0 && row < rows; ++row) {
    ApplyToVectors<kFunction>(out, row * out_row_stride, whole,
                              RowReader<Lanes>(operands[kIndices], row)...);
  }
  // A masked store spans the start of the next row, and a load from there waits until it is done.
  // So the rows' ends come last, and many are read before any is written.
  constexpr int64_t kBatch = 32;
  decltype(kFunction(RowReader<Lanes>(operands[kIndices], 0).At(0, rest)...)) ends[kBatch];
  for (int64_t first = 0; rest > 0 && first < rows; first += kBatch) {
    const int64_t count = std::min(kBatch, rows - first);
    for (int64_t i = 0; i < count; ++i)
      ends[i] = kFunction(RowReader<Lanes>(operands[kIndices], first + i).At(whole, rest)...);
    for (int64_t i = 0; i < count; ++i)
      WriteResult(ends[i], out, (first + i) * out_row_stride + whole, rest);
  }
}

// A BlockFunction. `Lanes` are the types of the arguments: Vector for float32, Mask for bool.
template <auto kFunction, class... Lanes>
void Block(const BlockOperand* arguments, std::byte* out, int64_t out_row_stride, int64_t rows,
           int64_t columns) {
  ApplyToRows<kFunction, Lanes...>(arguments, out, out_row_stride, rows, columns,
                                   std::index_sequence_for<Lanes...>());
}

HWY_INLINE Vector Negate(Vector x) { return hn::Neg(x); }
HWY_INLINE Vector Magnitude(Vector x) { return hn::Abs(x); }
HWY_INLINE Vector Root(Vector x) { return hn::Sqrt(x); }
HWY_INLINE Vector RoundDown(Vector x) { return hn::Floor(x); }
HWY_INLINE Vector RoundUp(Vector x) { return hn::Ceil(x); }
HWY_INLINE Vector RoundToEven(Vector x) { return hn::Round(x); }
HWY_INLINE Mask IsNan(Vector x) { return hn::IsNaN(x); }
HWY_INLINE Vector Sum(Vector a, Vector b) { return hn::Add(a, b); }
HWY_INLINE Vector Difference(Vector a, Vector b) { return hn::Sub(a, b); }
HWY_INLINE Vector Times(Vector a, Vector b) { return hn::Mul(a, b); }
HWY_INLINE Vector Quotient(Vector a, Vector b) { return hn::Div(a, b); }
HWY_INLINE Mask IsEqual(Vector a, Vector b) { return hn::Eq(a, b); }
HWY_INLINE Mask IsLess(Vector a, Vector b) { return hn::Lt(a, b); }
HWY_INLINE Mask IsLessEqual(Vector a, Vector b) { return hn::Le(a, b); }
HWY_INLINE Vector Choose(Mask condition, Vector a, Vector b) {
  return hn::IfThenElse(condition, a, b);
}

HWY_INLINE Vector Ramp(Vector x, Vector scale, Vector shift, Vector low, Vector high) {
  return AtMost(AtLeast(hn::Add(Unfused(hn::Mul(x, scale)), shift), low), high);
}

HWY_INLINE Vector GatedRamp(Vector x, Vector scale, Vector shift, Vector low, Vector high) {
  return hn::Mul(x, Ramp(x, scale, shift, low, high));
}

HWY_INLINE Vector Leak(Vector x, Vector slope) {
  return hn::IfThenElse(hn::Lt(x, Zeros()), hn::Mul(x, slope), x);
}

constexpr BlockFunction kLeak = Block<Leak, Vector, Vector>;
constexpr BlockFunction kGatedRamp = Block<GatedRamp, Vector, Uniform, Uniform, Uniform, Uniform>;
constexpr BlockFunction kRamp = Block<Ramp, Vector, Vector, Vector, Uniform, Uniform>;

BlockFunction FindBlockFunction(Function function) {
  static constexpr std::pair<Function, BlockFunction> kFunctions[] = {
    {Function::kNegate, Block<Negate, Vector>},
    {Function::kAbs, Block<Magnitude, Vector>},
    {Function::kSqrt, Block<Root, Vector>},
    {Function::kExp, Block<Exponential, Vector>},
    {Function::kLog, Block<Logarithm, Vector>},
    {Function::kLog1p, Block<LogOfOnePlus, Vector>},
    {Function::kSin, Block<Sinusoid<false>, Vector>},
    {Function::kCos, Block<Sinusoid<true>, Vector>},
    {Function::kTan, Block<Tangent, Vector>},
    {Function::kAsin, Block<ArcSinusoid<false>, Vector>},
    {Function::kAcos, Block<ArcSinusoid<true>, Vector>},
    {Function::kAtan, Block<ArcTangent, Vector>},
    {Function::kExpm1, Block<ExponentialMinusOne, Vector>},
    {Function::kSinh, Block<HyperbolicSine, Vector>},
    {Function::kCosh, Block<HyperbolicCosine, Vector>},
    {Function::kAsinh, Block<AreaSine, Vector>},
    {Function::kAcosh, Block<AreaCosine, Vector>},
    {Function::kAtanh, Block<AreaTangent, Vector>},
    {Function::kFloor, Block<RoundDown, Vector>},
    {Function::kCeil, Block<RoundUp, Vector>},
    {Function::kRound, Block<RoundToEven, Vector>},
    {Function::kIsNan, Block<IsNan, Vector>},
    {Function::kErf, Block<ErrorFunction, Vector>},
    {Function::kTanh, Block<HyperbolicTangent, Vector>},
    {Function::kSigmoid, Block<Sigmoid, Vector>},
    {Function::kSilu, Block<Silu, Vector>},
    {Function::kGelu, Block<Gelu, Vector>},
    {Function::kGeluTanh, Block<GeluTanh, Vector>},
    {Function::kAdd, Block<Sum, Vector, Vector>},
    {Function::kSubtract, Block<Difference, Vector, Vector>},
    {Function::kMultiply, Block<Times, Vector, Vector>},
    {Function::kDivide, Block<Quotient, Vector, Vector>},
    {Function::kMin, Block<Smaller<Vector>, Vector, Vector>},
    {Function::kMax, Block<Larger<Vector>, Vector, Vector>},
    {Function::kEqual, Block<IsEqual, Vector, Vector>},
    {Function::kLess, Block<IsLess, Vector, Vector>},
    {Function::kLessEqual, Block<IsLessEqual, Vector, Vector>},
    {Function::kSelect, Block<Choose, Mask, Vector, Vector>},
#if HWY_NATIVE_FMA && HWY_HAVE_FLOAT64
    {Function::kPow, Block<Power, Vector, Vector>},
    {Function::kTruncateMod, Block<TruncatedRemainder, Vector, Vector>},
#endif
  };
  constexpr auto kIsBuilt = [](const auto& row) { return HasFunction(row.first); };
  RequireFunction(function);
  for (const auto& [candidate, block] : kKeptRows<kFunctions, kIsBuilt>) {
    if (candidate == function) return block;
  }
  return nullptr;
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddElementwiseKernels<HWY_TARGET>(Simd& simd) {
  simd.find_block_function = HWY_NAMESPACE::FindBlockFunction;
  simd.ramp = HWY_NAMESPACE::kRamp;
  if constexpr (HasFunction(Function::kSelect)) simd.leak = HWY_NAMESPACE::kLeak;
  simd.gated_ramp = HWY_NAMESPACE::kGatedRamp;
}
