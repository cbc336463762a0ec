// The plain kernel of an op whose rows are independent, with a slice of them for each thread.
#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <vector>

#include "devices/cpu/kernels.h"
#include "ops/evaluate.h"
#include "ops/indexing.h"
#include "ops/pool.h"
#include "ops/ranking.h"
#include "ops/region_pool.h"
#include "ops/sample.h"

namespace ridgeline::cpu {
namespace {

constexpr double kCyclesPerElement = 4;

// The rows are the first `axes` axes of the outputs, and of inputs `first_input` to `end_input`.
struct Slicing {
  int64_t axes;
  size_t first_input = 0;
  size_t end_input = 1;
};

Slicing SlicingOf(const Op& op, const std::vector<Layout>& inputs) {
  if (const auto* top = op.As<TopK>()) return {NormalizeAxis(top->axis, inputs[0].rank())};
  if (op.As<Pool>() != nullptr) return {2};
  if (op.As<RegionPool>() != nullptr) return {1, 1, 3};
  if (op.As<Sample>() != nullptr) {
    return inputs[0].shape[0] > 1 ? Slicing{1, 0, 2}
                                  : Slicing{std::ssize(inputs[1].shape) - 1, 1, 2};
  }
  return {std::ssize(inputs[0].shape) - 1};  // CountNgrams.
}

// Rows `begin` to `end`, on the last of `axes` axes; the others have size 1.
Tensor SliceOf(const Layout& layout, const std::byte* data, int64_t axes, int64_t begin,
               int64_t end) {
  Shape shape = layout.shape;
  std::fill_n(shape.begin(), axes, 1);
  const int64_t row_bytes = ElementCount(shape) * static_cast<int64_t>(SizeOf(layout.type));
  if (axes > 0) shape[axes - 1] = end - begin;
  return {Layout::RowMajor(layout.type, shape), const_cast<std::byte*>(data) + begin * row_bytes};
}

class SlicedPlainKernel final : public Kernel {
 public:
  SlicedPlainKernel(const Machine& machine, const Node& node)
      : machine_(machine),
        op_(std::static_pointer_cast<const PlainOp>(node.op)),
        input_count_(node.inputs.size()),
        output_count_(node.outputs.size()) {}

  std::string Name() const override { return "sliced plain"; }

  BoundKernel Bind(BindContext& context) const override {
    Bound bound{*this};
    int64_t largest = 0;
    for (size_t i = 0; i < input_count_; ++i) {
      bound.inputs.push_back(context.RequireOrder(i, RowMajorOrder(context.Input(i).rank())));
      largest = std::max(largest, bound.inputs[i].size());
    }
    for (size_t i = 0; i < output_count_; ++i) bound.outputs.push_back(context.Output(i));
    bound.slicing = SlicingOf(*op_, bound.inputs);
    bound.rows = ElementCount(std::span(bound.outputs[0].shape).first(bound.slicing.axes));
    bound.row_cycles = kCyclesPerElement * static_cast<double>(largest + bound.outputs[0].size()) /
                       static_cast<double>(bound.rows);
    return bound;
  }

 private:
  struct Bound {
    void operator()(const Invocation& invocation) const {
      std::exception_ptr error;  // Tasks must not throw.
      std::atomic<bool> failed = false;
      kernel.machine_.ForRanges(rows, row_cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
        try {
          RunSlice(invocation, begin, end);
        } catch (...) {
          if (!failed.exchange(true)) error = std::current_exception();
        }
      });
      if (error) std::rethrow_exception(error);
    }

    void RunSlice(const Invocation& invocation, int64_t begin, int64_t end) const {
      std::vector<Tensor> from;
      std::vector<Tensor> to;
      for (size_t i = 0; i < inputs.size(); ++i) {
        const bool sliced = i >= slicing.first_input && i < slicing.end_input;
        from.push_back(SliceOf(inputs[i], invocation.inputs[i], sliced ? slicing.axes : 0,
                               sliced ? begin : 0, end));
      }
      for (size_t i = 0; i < outputs.size(); ++i) {
        to.push_back(SliceOf(outputs[i], invocation.outputs[i], slicing.axes, begin, end));
      }
      Evaluate(*kernel.op_, from, to);
    }

    const SlicedPlainKernel& kernel;
    std::vector<Layout> inputs;
    std::vector<Layout> outputs;
    Slicing slicing;
    int64_t rows;
    double row_cycles;
  };

  const Machine& machine_;
  std::shared_ptr<const PlainOp> op_;
  size_t input_count_;
  size_t output_count_;
};

}  // namespace

std::unique_ptr<Kernel> CompileSlicedPlain(const Machine& machine, const Node& node) {
  return std::make_unique<SlicedPlainKernel>(machine, node);
}

}  // namespace ridgeline::cpu
