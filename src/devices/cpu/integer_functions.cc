#include "ops/integer_functions.h"

#include <vector>

#include "devices/cpu/contraction_shape.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/simd/integer.h"
#include "devices/cpu/simple_kernel.h"

namespace ridgeline::cpu {
namespace {

class LookupKernel final : public Kernel {
 public:
  LookupKernel(const Machine& machine, const Lookup& op, const Tensor& table)
      : machine_(machine),
        entries_(table.ToVector<int16_t>()),
        table_{op, std::ssize(entries_) - 1, entries_.data()} {
    bool gentle = true;
    for (int64_t i = 0; i < table_.intervals; ++i) {
      pairs_.push_back(entries_[i + 1] << 16 | static_cast<uint16_t>(entries_[i]));
      gentle &= std::abs(entries_[i + 1] - entries_[i]) <= INT16_MAX;
    }
    table_.pairs = pairs_.data();
    if (!gentle) table_.entries = nullptr;
  }

  std::string Name() const override { return "lookup"; }
  bool Reads(size_t input) const override { return input == 0; }

  BoundKernel Bind(BindContext& context) const override {
    const auto [size, cycles] = BindInMemoryOrder(machine_, context, 4);
    return [this, size = size, cycles = cycles](const Invocation& invocation) {
      machine_.ForRows(invocation, size, cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
        machine_.simd.integer->look_up(table_, invocation.Input<int16_t>(0) + begin, end - begin,
                                       invocation.Output<int16_t>() + begin);
      });
    };
  }

 private:
  const Machine& machine_;
  std::vector<int16_t> entries_;
  std::vector<int32_t> pairs_;
  LookupTable table_;
};

double RowCycles(const Machine& machine, int64_t count) {
  return static_cast<double>(40 + 12 * CeilDivide(count, machine.simd.lanes));
}

BoundKernel BindSoftmax(const Machine& machine, const IntegerSoftmax& op, size_t input_count,
                        BindContext& context) {
  const Shape shape = context.Output(0).shape;
  const int64_t count = shape.back();
  std::vector<ContractionShape> inputs;
  for (size_t i = 0; i < input_count; ++i) {
    Layout input = context.Input(i);
    if (count > 1 && input.strides.back() != 1) {
      input = context.RequireOrder(i, RowMajorOrder(input.rank()));
    }
    inputs.push_back({shape, BroadcastStrides(input, shape)});
    inputs.back().row_sizes.back() = 1;
    inputs.back().MergeRows();
  }
  const int64_t rows = ElementCount(shape) / count;
  const int64_t together = std::clamp<int64_t>(2048 / count, 1, SoftmaxRows::kMaxRows);
  const Scratch<int32_t> scratch(context, together * RoundUp(count, machine.simd.lanes),
                                 machine.pool.threads());
  return [&machine, &op, inputs, rows, count, together, scratch](const Invocation& invocation) {
    const auto run = [&](int64_t begin, int64_t end, int thread) {
      for (; begin < end; begin += together) {
        SoftmaxRows block{std::min(together, end - begin), count};
        for (size_t i = 0; i < inputs.size(); ++i) {
          inputs[i].FindRows(invocation.Input<int16_t>(i), begin, block.rows, block.inputs[i]);
        }
        machine.simd.integer->softmax(op, block, scratch.In(invocation, thread),
                                      invocation.Output<int16_t>() + begin * count);
      }
    };
    machine.ForRanges(rows, RowCycles(machine, count), run);
  };
}

BoundKernel BindNorm(const Machine& machine, const IntegerNorm& op, size_t /*input_count*/,
                     BindContext& context) {
  const Shape shape = context.RequireOrder(0, RowMajorOrder(context.Input(0).rank())).shape;
  const int64_t count = ElementCount(std::span(shape).last(op.axis_count));
  const int64_t rows = ElementCount(shape) / count;
  machine.OfferBands(context, rows, RowCycles(machine, count)).ReadByRows(0);
  return [&machine, &op, rows, count](const Invocation& invocation) {
    const auto run = [&](int64_t begin, int64_t end, int /*thread*/) {
      for (int64_t start = begin * count; start < end * count; start += count) {
        machine.simd.integer->normalize(op, invocation.Input<int16_t>(0) + start, count,
                                        invocation.Output<int32_t>() + start);
      }
    };
    machine.ForRows(invocation, rows, RowCycles(machine, count), run);
  };
}

}  // namespace

std::unique_ptr<Kernel> CompileLookup(const Machine& machine, const Node& node) {
  return std::make_unique<LookupKernel>(machine, *node.op->As<Lookup>(),
                                        node.inputs[1]->fact.constant);
}

std::unique_ptr<Kernel> CompileIntegerSoftmax(const Machine& machine, const Node& node) {
  return std::make_unique<SimpleKernel<IntegerSoftmax>>(machine, node, BindSoftmax);
}

std::unique_ptr<Kernel> CompileIntegerNorm(const Machine& machine, const Node& node) {
  return std::make_unique<SimpleKernel<IntegerNorm>>(machine, node, BindNorm);
}

}  // namespace ridgeline::cpu
