#include "formats/onnx/operators/integer_product.h"

#include <algorithm>
#include <numeric>

#include "base/function_ref.h"
#include "base/type_dispatch.h"
#include "formats/onnx/operators/broadcast_operand.h"
#include "formats/onnx/operators/matrix.h"
#include "ops/elementwise.h"
#include "ops/parameters.h"
#include "ops/rearrange.h"

namespace ridgeline::onnx {
namespace {

using ByteTypes = TypeList<uint8_t, int8_t>;

constexpr int64_t kLargestByte = 255;  // In size, after its zero point is subtracted.
// The most that the sizes of the weights of one part may add up to.
constexpr int64_t kMaxWeightSum = (int64_t{1} << 24) / kLargestByte;
// Beyond this, float64 does the whole sum.
constexpr int64_t kMaxParts = 256;

// Where each part of the depth starts. Empty if float32 cannot be used.
using Cuts = std::vector<int64_t>;

// The weights seen as [filters, depth, taps] or [depth, columns].
struct WeightSizes {
  int64_t outputs;
  int64_t depth;
  int64_t taps;
  int64_t output_stride;
  int64_t depth_stride;
};

Cuts CutForAnyWeights(const Dim& depth, int64_t taps) {
  const int64_t step = kMaxWeightSum / kLargestByte / taps;
  if (!depth.known() || step == 0 || depth.value() > step * kMaxParts) return {};
  Cuts cuts = {0};
  while (cuts.back() + step < depth.value()) cuts.push_back(cuts.back() + step);
  return cuts;
}

template <class T>
Cuts CutForWeights(const T* weights, const std::vector<T>& zero_points, const WeightSizes& sizes) {
  Cuts cuts = {0};
  std::vector<int64_t> sums(sizes.outputs);
  std::vector<int64_t> step(sizes.outputs);
  for (int64_t k = 0; k < sizes.depth; ++k) {
    int64_t largest = 0;
    for (int64_t n = 0; n < sizes.outputs; ++n) {
      const T* taps = weights + k * sizes.depth_stride + n * sizes.output_stride;
      const T zero = zero_points[zero_points.size() > 1 ? n : 0];
      int64_t sum = 0;
      for (int64_t tap = 0; tap < sizes.taps; ++tap) sum += std::abs(taps[tap] - zero);
      step[n] = sum;
      largest = std::max(largest, sums[n] += sum);
    }
    if (largest <= kMaxWeightSum) continue;
    if (std::ranges::max(step) > kMaxWeightSum || std::ssize(cuts) == kMaxParts) return {};
    cuts.push_back(k);
    sums = step;
  }
  return cuts;
}

// Whether CutForConstant can read these.
bool IsConstant(const ShiftedBytes& weights) {
  const Value* zero = weights.zero_point;
  return weights.elements->fact.is_constant() && weights.elements->fact.constant.size() > 0 &&
         (zero == nullptr || (zero->fact.is_constant() && zero->fact.rank() <= 1));
}

Cuts CutForConstant(const ShiftedBytes& weights, const WeightSizes& sizes) {
  const Tensor elements = weights.elements->fact.constant.Contiguous();
  return Dispatch(ByteTypes(), elements.type(), [&]<class T>() {
    const Value* zero = weights.zero_point;
    const auto zero_points =
        zero != nullptr ? zero->fact.constant.ToVector<T>() : std::vector<T>(1);
    RIDGELINE_REQUIRE(zero_points.size() == 1 || std::ssize(zero_points) == sizes.outputs,
                      "the weights need 1 or {} zero points, not {}", sizes.outputs,
                      zero_points.size());
    return CutForWeights(elements.data<T>(), zero_points, sizes);
  });
}

void RequireBytes(const ShiftedBytes& x) {
  const Fact& fact = x.elements->fact;
  RIDGELINE_REQUIRE(ByteTypes::Contains(fact.type), "input {} must be int8 or uint8",
                    fact.ToString());
  if (x.zero_point != nullptr) RequireType(x.zero_point->fact, fact.type, "the zero point");
}

// One side of a product.
struct Operand {
  ShiftedBytes bytes;
  int64_t axes_after_zero_points;
  int64_t depth_axis;
};

Value* Center(Builder& builder, const Operand& operand, DataType type) {
  Value* x = Cast(builder, operand.bytes.elements, type);
  Value* zero = operand.bytes.zero_point;
  if (zero == nullptr || zero->fact.KnownScalar() == 0.0) return x;
  zero = AlongAxis(builder, Cast(builder, zero, type), operand.axes_after_zero_points);
  return Apply(builder, Function::kSubtract, {x, BroadcastOperand("the zero point", zero, x)});
}

Value* SumParts(Builder& builder, const Operand& left, const Operand& right, const Cuts& cuts,
                FunctionRef<Value*(Value*, Value*)> multiply) {
  const DataType type = cuts.empty() ? DataType::kF64 : DataType::kF32;
  Value* a = Center(builder, left, type);
  Value* b = Center(builder, right, type);
  if (cuts.size() <= 1) {
    Value* product = multiply(a, b);
    // From float64, by way of int64, so that it wraps as an int32 sum would.
    return Cast(builder, cuts.empty() ? Cast(builder, product, DataType::kI64) : product,
                DataType::kI32);
  }
  Value* sum = nullptr;
  for (size_t i = 0; i < cuts.size(); ++i) {
    const int64_t end = i + 1 < cuts.size() ? cuts[i + 1] : kToEnd;
    Value* part = multiply(SliceAxis(builder, a, left.depth_axis, cuts[i], end),
                           SliceAxis(builder, b, right.depth_axis, cuts[i], end));
    part = Cast(builder, part, DataType::kI32);
    sum = sum != nullptr ? Apply(builder, Function::kAdd, {sum, part}) : part;
  }
  return sum;
}

}  // namespace

Value* AlongAxis(Builder& builder, Value* parameter, int64_t later_axes) {
  if (!parameter->fact.shape) {
    // Asking for each parameter's rank would import the node once for every combination.
    Value* sizes = SizesOf(builder, parameter);
    Value* is_list = ApplyScalar(builder, Function::kEqual, SizesOf(builder, sizes), 1);
    Value* added = ApplyScalar(builder, Function::kMultiply, Cast(builder, is_list, DataType::kI64),
                               static_cast<double>(later_axes));
    Value* ones = ExpandTo(builder, builder.Scalar(DataType::kI64, 1), added);
    Value* shape = Join(builder, {sizes, ones}, 0);
    Value* single =
        ApplyScalar(builder, Function::kEqual, CountOf(builder, parameter, 0, kToEnd), 1);
    Value* zero = builder.Integers({0});
    Value* rank = Apply(builder, Function::kSelect, {single, zero, SizesOf(builder, shape)});
    return ReshapeTo(builder, parameter, SliceBetween(builder, shape, 0, zero, rank));
  }
  const Dims& dims = parameter->fact.dims();
  if (dims.size() != 1) return parameter;
  if (dims[0] == 1) return RemoveAxes(builder, parameter, {0});
  Axes added(later_axes);
  std::iota(added.begin(), added.end(), 1);
  return added.empty() ? parameter : InsertAxes(builder, parameter, added);
}

Value* IntegerMatMul(Builder& builder, ShiftedBytes a, ShiftedBytes b) {
  RequireBytes(a);
  RequireBytes(b);
  const Dims dims = b.elements->fact.shape.value_or(UnknownDims(2));
  RIDGELINE_REQUIRE(!dims.empty(), "cannot multiply by a scalar");
  const int64_t depth_axis = dims.size() > 1 ? -2 : -1;
  const Dim& depth = dims.end()[depth_axis];
  const Cuts cuts = IsConstant(b) && dims.size() == 2
                        ? CutForConstant(b, {dims[1].value(), depth.value(), 1, 1, dims[1].value()})
                        : CutForAnyWeights(depth, 1);
  return SumParts(builder, {a, 1, -1}, {b, 0, depth_axis}, cuts,
                  [&](Value* left, Value* right) { return Multiply(builder, left, right); });
}

Value* IntegerConv(Builder& builder, const Conv& conv, ShiftedBytes x, ShiftedBytes weights) {
  RequireBytes(x);
  RequireBytes(weights);
  if (x.zero_point != nullptr) RequireOneElement(x.zero_point->fact, "the input's zero point");
  const auto rank = std::ssize(conv.window.kernel);
  const Dims dims = weights.elements->fact.shape.value_or(UnknownDims(rank + 2));
  RIDGELINE_REQUIRE(std::ssize(dims) == rank + 2, "weights {} do not have the kernel's shape {}",
                    ToString(dims), ToString(conv.window.kernel));
  Cuts cuts = CutForAnyWeights(dims[1], ElementCount(conv.window.kernel));
  if (IsConstant(weights)) {
    const int64_t taps = Product(std::span(dims).subspan(2)).value();
    const int64_t channels = dims[1].value();
    cuts = CutForConstant(weights, {dims[0].value(), channels, taps, channels * taps, taps});
  }
  if (conv.groups != 1 && cuts.size() > 1) cuts.clear();  // A part would not be one slice of x.
  return SumParts(builder, {x, 0, 1}, {weights, rank + 1, 1}, cuts, [&](Value* left, Value* right) {
    return builder.Add(conv, {left, right});
  });
}

}  // namespace ridgeline::onnx
