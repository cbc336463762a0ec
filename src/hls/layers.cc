// The ops that start a kernel, each as its head.
#include <algorithm>
#include <array>

#include "base/check.h"
#include "base/function_ref.h"
#include "hls/lowering.h"
#include "ops/block_function.h"
#include "ops/concat.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/integer_product.h"
#include "ops/pool.h"

namespace ridgeline::hls {
namespace {

void Require(const Node& node, bool condition, std::string_view problem) {
  if (!condition) ThrowUnsupported("{}: {}", node.Describe(), problem);
}

std::vector<int32_t> Integers(const Node& node, size_t input) {
  const Tensor& constant = node.inputs[input]->fact.constant;
  Require(node, constant.defined(), "its weights, zero points and axes must be constant");
  return Converted(constant, DataType::kI32).ToVector<int32_t>();
}

// One spatial axis is a single column.
Sliding SlidingOf(const Node& node, const Window& window) {
  const Shape shape = ShapeOf(node.inputs[0]);
  Require(node, shape[0] == 1,
          "its batch must be 1; export the model with a batch of 1, or a dynamic one");
  Require(node, window.rank() <= 2, "no kernel has more than two spatial axes");
  return {window.Resolve(0, shape[2]),
          window.rank() > 1 ? window.Resolve(1, shape[3]) : WindowAxis()};
}

// A strided window takes rows in bursts, which a FIFO of one row evens out.
size_t WantImage(Lowering& lowering, const Value* image, const Sliding& window) {
  const size_t in = lowering.Want(image, Arrangement::ChannelsLast(ShapeOf(image)));
  int64_t& held = lowering.stream(in).held_pixels;
  held = std::max(held, window.columns.input * (window.rows.stride - 1));
  return in;
}

// weight_at(filter, place) gives the index of each weight.
Product ProductOf(const Node& node, int64_t filters, int64_t parts,
                  FunctionRef<int64_t(int64_t, int64_t)> weight_at) {
  const std::vector<int32_t> weights = Integers(node, IntegerProduct::kWeights);
  const std::vector<int32_t> zeros = Integers(node, IntegerProduct::kWeightZero);
  Product product{
      filters, parts, {}, Integers(node, IntegerProduct::kXZero).at(0), node.outputs[0]->fact.type};
  product.weights.reserve(weights.size());
  for (int64_t filter = 0; filter < filters; ++filter) {
    for (int64_t place = 0; place < std::ssize(weights) / filters; ++place) {
      product.weights.push_back(weights[weight_at(filter, place)] - zeros[filter % zeros.size()]);
    }
  }
  return product;
}

Started StartConvolution(Lowering& lowering, const Node& node, const Conv& op) {
  const Sliding window = SlidingOf(node, op.window);
  const Shape shape = ShapeOf(node.inputs[IntegerProduct::kWeights]);
  const int64_t taps = window.rows.kernel * window.columns.kernel;
  Product product = ProductOf(node, shape[0], op.groups, [&](int64_t filter, int64_t place) {
    return (filter * shape[1] + place % shape[1]) * taps + place / shape[1];
  });
  const size_t in = WantImage(lowering, node.inputs[0], window);
  return {{.head = ProductHead(lowering.stream(in), window, std::move(product), false),
           .inputs = {{in}}},
          Arrangement::ChannelsLast(ShapeOf(node.outputs[0]))};
}

// Whether each row comes in whole pixels of its own, and all rows in the same order.
bool KeepsRowsApart(const Arrangement& x, int64_t depth) {
  bool apart = depth % x.channels == 0;
  for (int64_t i = 0; apart && i < std::ssize(x.order); ++i) {
    apart = x.order[i] == x.order[i - i % depth] / depth * depth + x.order[i % depth] % depth;
  }
  return apart;
}

// The weights take the order of the stream, so a flattened image needs no reordering.
Started StartDense(Lowering& lowering, const Node& node) {
  const Shape weights = ShapeOf(node.inputs[IntegerProduct::kWeights]);
  const int64_t depth = weights.end()[-2];
  const int64_t filters = weights.back();
  Require(node, node.inputs[IntegerProduct::kWeights]->fact.is_constant(),
          "no kernel multiplies two tensors that vary");
  Require(node, ElementCount(weights) == depth * filters, "its weights must be one matrix");
  const Arrangement rows = Arrangement::Rows(ShapeOf(node.inputs[0]));
  Arrangement x = lowering.Current(node.inputs[0], rows);
  if (!KeepsRowsApart(x, depth)) x = rows;
  Product product = ProductOf(node, filters, 1, [&](int64_t filter, int64_t place) {
    return x.order[place] % depth * filters + filter;
  });
  Arrangement result{{}, filters};
  for (int64_t i = 0; i < rows.pixels() * filters; ++i) {
    result.order.push_back(
        static_cast<int32_t>(x.order[i / filters * depth] / depth * filters + i % filters));
  }
  const Sliding window{{.input = rows.pixels(), .output = rows.pixels()},
                       {.input = depth / x.channels, .kernel = depth / x.channels}};
  const size_t in = lowering.Want(node.inputs[0], x);
  return {{.head = ProductHead(lowering.stream(in), window, std::move(product), true),
           .inputs = {{in}}},
          result};
}

// A widening before the node becomes its term, so that the stream stays narrow.
const Value* TakeTerm(const Node& node, Combining& combining) {
  const Value* x = node.inputs[0];
  const auto* widening = x->MadeBy<Elementwise>();
  if (widening == nullptr || x->uses != 1 || x->producer->inputs.size() != 1 ||
      SizeOf(x->producer->inputs[0]->fact.type) >= SizeOf(x->fact.type)) {
    return x;
  }
  combining.term = widening->expression;
  return x->producer->inputs[0];
}

Combining CombiningOf(const Node& node, Reduce::Kind kind) {
  const DataType type = node.outputs[0]->fact.type;
  return {kind, kind == Reduce::Kind::kMean && type != DataType::kF32 ? DataType::kI64 : type};
}

// Turns a sum into a mean.
void AddDivision(Lowering& lowering, Started& started, const Node& node, const Combining& combining,
                 const Tensor& divisors) {
  Expression mean;
  const int quotient = mean.Apply(Function::kDivide, std::array{mean.Input(0, combining.total),
                                                                mean.Input(1, combining.total)});
  const DataType type = node.outputs[0]->fact.type;
  mean.Cast(quotient, type);
  const Value divisor{Fact::Of(Converted(divisors, combining.total))};
  started.kernel.tail.push_back(
      {std::make_shared<Elementwise>(mean),
       {{}, lowering.AddOperand(started, &divisor, ShapeOf(node.outputs[0]))},
       type});
}

Started StartPool(Lowering& lowering, const Node& node, const Pool& op) {
  const Sliding window = SlidingOf(node, op.window);
  Combining combining = CombiningOf(node, op.kind == Pool::Kind::kMax   ? Reduce::Kind::kMax
                                          : op.kind == Pool::Kind::kSum ? Reduce::Kind::kSum
                                                                        : Reduce::Kind::kMean);
  const size_t in = WantImage(lowering, TakeTerm(node, combining), window);
  const Shape shape = ShapeOf(node.outputs[0]);
  Started started{{.head = PoolHead(lowering.stream(in), window, combining), .inputs = {{in}}},
                  Arrangement::ChannelsLast(shape)};
  if (combining.kind != Reduce::Kind::kMean) return started;
  std::vector<int64_t> divisors(window.rows.output * window.columns.output);
  for (int64_t i = 0; i < std::ssize(divisors); ++i) {
    divisors[i] = op.Divisor(window.rows, i / window.columns.output) *
                  op.Divisor(window.columns, i % window.columns.output);
  }
  AddDivision(lowering, started, node, combining,
              Tensor::From(Shape(shape.begin() + 2, shape.end()), divisors));
  return started;
}

Started StartReduction(Lowering& lowering, const Node& node, const Reduce& op) {
  Require(node, op.kind != Reduce::Kind::kProduct, "no kernel multiplies along an axis");
  const Shape shape = ShapeOf(node.inputs[0]);
  const Shape result = ShapeOf(node.outputs[0]);
  Axes kept;
  Axes reduced;
  for (const int64_t axis : RowMajorOrder(shape.size())) {
    (shape[axis] == result[axis] ? kept : reduced).push_back(axis);
  }
  Combining combining = CombiningOf(node, op.kind);
  const Value* x = TakeTerm(node, combining);
  const Arrangement by_pixels = Arrangement::WithChannels(shape, kept);
  const Arrangement by_channels = Arrangement::WithChannels(shape, reduced);
  const bool is_pooling = shape.size() > 2 && shape[1] == result[1];
  const bool over_pixels = lowering.Current(x, is_pooling ? by_pixels : by_channels) == by_pixels;
  const size_t in = lowering.Want(x, over_pixels ? by_pixels : by_channels);
  Started started{
      {.head = ReductionHead(lowering.stream(in), over_pixels, combining), .inputs = {{in}}},
      Arrangement::RowMajor(result, over_pixels ? 0 : result.size())};
  if (op.kind == Reduce::Kind::kMean) {
    AddDivision(lowering, started, node, combining,
                Tensor::From<int64_t>({}, {by_channels.channels}));
  }
  return started;
}

Started StartSoftmax(Lowering& lowering, const Node& node, const IntegerSoftmax& op) {
  Require(node, node.inputs.size() == 1, "no kernel takes a mask");
  const Arrangement rows = Arrangement::Rows(ShapeOf(node.inputs[0]));
  const size_t in = lowering.Want(node.inputs[0], rows);
  return {{.head = SoftmaxHead(lowering.stream(in), op), .inputs = {{in}}}, rows};
}

Started StartConcat(Lowering& lowering, const Node& node, const Concat& op) {
  const auto arranged = [&](const Value* value) {
    const Shape shape = ShapeOf(value);
    const int64_t axis = NormalizeAxis(op.axis, shape.size());
    return axis == 1 ? Arrangement::ChannelsLast(shape) : Arrangement::RowMajor(shape, axis);
  };
  Started started{{}, arranged(node.outputs[0])};
  std::vector<Stream> ins;
  for (const Value* part : node.inputs) {
    Require(node, !part->fact.is_constant(), "no kernel joins a constant");
    started.kernel.inputs.push_back({lowering.Want(part, arranged(part))});
    ins.push_back(lowering.stream(started.kernel.inputs.back().stream));
  }
  started.kernel.head = ConcatHead(ins);
  return started;
}

}  // namespace

bool IsLayer(const Node& node) {
  const Op& op = *node.op;
  return op.As<IntegerProduct>() != nullptr || op.As<Pool>() != nullptr ||
         op.As<Reduce>() != nullptr || op.As<IntegerSoftmax>() != nullptr ||
         op.As<Concat>() != nullptr;
}

Started StartLayer(Lowering& lowering, const Node& node) {
  const Op& op = *node.op;
  if (const auto* product = op.As<IntegerProduct>()) {
    return product->conv ? StartConvolution(lowering, node, *product->conv)
                         : StartDense(lowering, node);
  }
  if (const auto* pool = op.As<Pool>()) return StartPool(lowering, node, *pool);
  if (const auto* reduce = op.As<Reduce>()) return StartReduction(lowering, node, *reduce);
  if (const auto* concat = op.As<Concat>()) return StartConcat(lowering, node, *concat);
  return StartSoftmax(lowering, node, *op.As<IntegerSoftmax>());
}

}  // namespace ridgeline::hls
