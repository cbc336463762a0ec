#include "devices/onednn/kernels.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <list>
#include <mutex>

#include "base/arithmetic.h"
#include "base/strided_copy.h"
#include "devices/onednn/primitive.h"
#include "ops/conv.h"
#include "ops/evaluate.h"
#include "ops/norm.h"
#include "ops/pool.h"

namespace ridgeline::onednn {
namespace {

// In oneDNN's terms, where a dilation counts the gaps, and the padding decides the output's size.
struct Geometry {
  Geometry(const Window& window, const Shape& input) {
    for (size_t axis = 0; axis < window.rank(); ++axis) {
      const WindowAxis along = window.Resolve(axis, input[axis + 2]);
      gaps.push_back(along.dilation - 1);
      before.push_back(along.pad_begin);
      after.push_back(std::max<int64_t>(
          (along.output - 1) * along.stride + along.extent() - along.input - along.pad_begin, 0));
    }
  }

  Shape gaps;
  Shape before;
  Shape after;
};

dnnl_memory_desc_t Dense(const Shape& shape, const Axes& order) {
  return Describe(shape, DenseStrides(shape, order));
}

// Returns the formats of input 0 and of the output.
std::pair<dnnl_memory_desc_t, dnnl_memory_desc_t> MakeChannelsLast(BindContext& context) {
  const Axes order = OrderWithInnermost(context.Input(0).rank(), 1);
  context.SetOutputOrder(0, order);
  return {Dense(context.RequireOrder(0, order).shape, order),
          Dense(context.Output(0).shape, order)};
}

// `packed` takes the place of input 1.
BoundKernel BindPrimitive(BindContext& context, const Primitive& primitive,
                          const std::byte* packed = nullptr) {
  const bool has_weights = primitive.Format(DNNL_ARG_WEIGHTS).ndims > 0;
  return [=, scratch = context.ReserveScratch(primitive.Bytes(DNNL_ARG_SCRATCHPAD))](
             const Invocation& call) {
    primitive.Run({{DNNL_ARG_SRC, call.inputs[0]},
                   {DNNL_ARG_WEIGHTS, packed != nullptr || !has_weights ? packed : call.inputs[1]},
                   {DNNL_ARG_DST, call.outputs[0]},
                   {DNNL_ARG_SCRATCHPAD, call.scratch + scratch}});
  };
}

class Product final : public Kernel {
 public:
  Product(const Node& node, ThreadPool& threads) : op_(node.op), threads_(threads.threads()) {
    const Fact& weights = node.inputs[1]->fact;
    if (weights.is_constant()) weights_ = weights.constant.Copy();
  }

  std::string Name() const override { return std::string(op_->Name()); }
  bool Reads(size_t input) const override { return input == 0 || !weights_.defined(); }

  BoundKernel Bind(BindContext& context) const override {
    if (context.Input(0).size() == 0) {
      return [bytes = context.Output(0).bytes()](const Invocation& call) {
        std::memset(call.outputs[0], 0, bytes);
      };
    }
    const auto* conv = op_->As<Conv>();
    return conv != nullptr ? BindConv(context, *conv) : BindMatMul(context);
  }

 private:
  struct Packed {
    dnnl_memory_desc_t format;
    std::shared_ptr<std::byte> data;
  };

  // The weights, of the format `plain`, as the primitive wants them. Few shapes want a new format.
  const std::byte* Pack(const dnnl_memory_desc_t& plain, const Primitive& primitive) const {
    const dnnl_memory_desc_t& wanted = primitive.Format(DNNL_ARG_WEIGHTS);
    if (Dnnl().dnnl_memory_desc_equal(&plain, &wanted) != 0) return weights_.raw_data();
    const std::lock_guard lock(mutex_);
    for (const Packed& known : packed_) {
      if (Dnnl().dnnl_memory_desc_equal(&known.format, &wanted) != 0) return known.data.get();
    }
    std::shared_ptr<std::byte> data =
        SystemAllocator()->Allocate(primitive.Bytes(DNNL_ARG_WEIGHTS));
    Primitive(plain, wanted, threads_)
        .Run({{DNNL_ARG_SRC, weights_.raw_data()}, {DNNL_ARG_DST, data.get()}});
    return packed_.emplace_back(Packed{wanted, std::move(data)}).data.get();
  }

  BoundKernel BindConv(BindContext& context, const Conv& conv) const {
    const auto [x, y] = MakeChannelsLast(context);
    Shape shape = context.Input(1).shape;
    if (!weights_.defined()) context.RequireOrder(1, RowMajorOrder(shape.size()));
    if (conv.groups > 1) {
      shape[0] /= conv.groups;
      shape.insert(shape.begin(), conv.groups);
    }
    const dnnl_memory_desc_t plain = Dense(shape, RowMajorOrder(shape.size()));
    const dnnl_memory_desc_t any = Describe(shape);
    const Geometry geometry(conv.window, context.Input(0).shape);
    dnnl_convolution_desc_t operation;
    Check(Dnnl().dnnl_dilated_convolution_forward_desc_init(
        &operation, dnnl_forward_inference, dnnl_convolution_direct, &x, &any, nullptr, &y,
        conv.window.strides.data(), geometry.gaps.data(), geometry.before.data(),
        geometry.after.data()));
    const Primitive primitive(&operation, threads_);
    if (weights_.defined()) return BindPrimitive(context, primitive, Pack(plain, primitive));
    return [primitive, packing = Primitive(plain, primitive.Format(DNNL_ARG_WEIGHTS), threads_),
            packed = context.ReserveScratch(primitive.Bytes(DNNL_ARG_WEIGHTS)),
            scratch = context.ReserveScratch(primitive.Bytes(DNNL_ARG_SCRATCHPAD))](
               const Invocation& call) {
      packing.Run({{DNNL_ARG_SRC, call.inputs[1]}, {DNNL_ARG_DST, call.scratch + packed}});
      primitive.Run({{DNNL_ARG_SRC, call.inputs[0]},
                     {DNNL_ARG_WEIGHTS, call.scratch + packed},
                     {DNNL_ARG_DST, call.outputs[0]},
                     {DNNL_ARG_SCRATCHPAD, call.scratch + scratch}});
    };
  }

  // Dense, as it is or with its matrices transposed, and with leading axes up to `rank`.
  dnnl_memory_desc_t MatrixOperand(BindContext& context, size_t input, size_t rank) const {
    Shape shape = context.Input(input).shape;
    const Axes transposed = OrderWithInnermost(shape.size(), std::ssize(shape) - 2);
    const bool is_transposed = Reads(input) && IsDenseIn(context.Input(input), transposed);
    if (Reads(input) && !is_transposed) context.RequireOrder(input, RowMajorOrder(shape.size()));
    shape.insert(shape.begin(), rank - shape.size(), 1);
    return Dense(shape, is_transposed ? OrderWithInnermost(rank, std::ssize(shape) - 2)
                                      : RowMajorOrder(rank));
  }

  BoundKernel BindMatMul(BindContext& context) const {
    Shape shape = context.Output(0).shape;
    dnnl_memory_desc_t a;
    if (context.Input(1).rank() == 2 && shape.size() > 2) {
      const Shape& rows = context.RequireOrder(0, RowMajorOrder(shape.size())).shape;
      shape = {ElementCount(shape) / shape.back(), shape.back()};
      a = Dense({shape[0], rows.back()}, {0, 1});
    } else {
      a = MatrixOperand(context, 0, shape.size());
    }
    const dnnl_memory_desc_t plain = MatrixOperand(context, 1, shape.size());
    const dnnl_memory_desc_t b =
        weights_.defined() ? Describe(Shape(plain.dims, plain.dims + plain.ndims)) : plain;
    const dnnl_memory_desc_t y = Dense(shape, RowMajorOrder(shape.size()));
    dnnl_matmul_desc_t operation;
    Check(Dnnl().dnnl_matmul_desc_init(&operation, &a, &b, nullptr, &y));
    const Primitive primitive(&operation, threads_);
    return BindPrimitive(context, primitive, weights_.defined() ? Pack(plain, primitive) : nullptr);
  }

  std::shared_ptr<const Op> op_;
  int threads_;
  Tensor weights_;  // If they are constant.
  mutable std::mutex mutex_;
  mutable std::list<Packed> packed_;
};

// Whether any is NaN or minus infinity, which oneDNN's maximum passes over.
bool HasLostValues(const float* values, int64_t count, ThreadPool& threads) {
  constexpr int64_t kBlock = 16384;
  constexpr int64_t kLanes = 16;
  std::atomic<bool> found = false;
  threads.ParallelFor(CeilDivide(count, kBlock), [&](int64_t block, int /*thread*/) {
    const int64_t end = std::min(count, (block + 1) * kBlock);
    int32_t lost[kLanes] = {};
    int64_t i = block * kBlock;
    for (; i + kLanes <= end; i += kLanes) {
#pragma GCC unroll 16
      for (int64_t lane = 0; lane < kLanes; ++lane)
        lost[lane] |= values[i + lane] > -HUGE_VALF ? 0 : -1;
    }
    for (; i < end; ++i) lost[0] |= values[i] > -HUGE_VALF ? 0 : -1;
    if (std::ranges::count(lost, 0) < kLanes) found = true;
  });
  return found;
}

class Pooling final : public Kernel {
 public:
  Pooling(const Node& node, ThreadPool& threads) : pool_(*node.op->As<Pool>()), threads_(threads) {}

  std::string Name() const override { return "pool"; }

  BoundKernel Bind(BindContext& context) const override {
    const auto [x, y] = MakeChannelsLast(context);
    const Shape shape = context.Input(0).shape;
    const auto plain = [pool = &pool_,
                        in = Layout{DataType::kF32, shape,
                                    DenseStrides(shape, OrderWithInnermost(shape.size(), 1))},
                        out = context.Output(0)](const Invocation& call) {
      const Tensor input(in, const_cast<std::byte*>(call.inputs[0]));
      CopyElements(Evaluate(*pool, {&input, 1}).front(), Tensor(out, call.outputs[0]));
    };
    if (ElementCount(shape) == 0) return plain;
    const Geometry geometry(pool_.window, shape);
    dnnl_pooling_desc_t operation;
    Check(Dnnl().dnnl_pooling_forward_desc_init(
        &operation, dnnl_forward_inference,
        pool_.kind == Pool::Kind::kMax       ? dnnl_pooling_max
        : pool_.kind == Pool::Kind::kAverage ? dnnl_pooling_avg_exclude_padding
                                             : dnnl_pooling_avg_include_padding,
        &x, &y, pool_.window.strides.data(), pool_.window.kernel.data(), geometry.before.data(),
        geometry.after.data()));
    BoundKernel fast = BindPrimitive(context, Primitive(&operation, threads_.threads()));
    if (pool_.kind != Pool::Kind::kMax) return fast;
    return
        [this, plain, fast = std::move(fast), count = ElementCount(shape)](const Invocation& call) {
          HasLostValues(call.Input<float>(0), count, threads_) ? plain(call) : fast(call);
        };
  }

 private:
  Pool pool_;
  ThreadPool& threads_;
};

class LayerNorm final : public Kernel {
 public:
  LayerNorm(const Node& node, ThreadPool& threads)
      : norm_(*node.op->As<Norm>()), threads_(threads.threads()) {}

  std::string Name() const override { return "layer norm"; }

  BoundKernel Bind(BindContext& context) const override {
    const Layout x = context.RequireOrder(0, RowMajorOrder(context.Input(0).rank()));
    const int64_t length = ElementCount(std::span(x.shape).last(norm_.axis_count));
    const dnnl_memory_desc_t rows = Dense({x.size() / length, length}, {0, 1});
    dnnl_layer_normalization_desc_t operation;
    Check(Dnnl().dnnl_layer_normalization_forward_desc_init(
        &operation, dnnl_forward_inference, &rows, nullptr, static_cast<float>(norm_.epsilon),
        dnnl_normalization_flags_none));
    return BindPrimitive(context, Primitive(&operation, threads_));
  }

 private:
  Norm norm_;
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> CompileProduct(const Node& node, ThreadPool& threads) {
  return std::make_unique<Product>(node, threads);
}

std::unique_ptr<Kernel> CompilePool(const Node& node, ThreadPool& threads) {
  return std::make_unique<Pooling>(node, threads);
}

std::unique_ptr<Kernel> CompileNorm(const Node& node, ThreadPool& threads) {
  return std::make_unique<LayerNorm>(node, threads);
}

}  // namespace ridgeline::onednn
