#include "ops/norm.h"

#include <algorithm>
#include <utility>

#include "devices/cpu/interleaved_norm.h"
#include "devices/cpu/kernels.h"

namespace ridgeline::cpu {
namespace {

// Rows are normalised in bands of about this many elements, which the tail finds in the cache.
constexpr int64_t kBandSize = 2048;

class NormKernel final : public HeadKernel {
 public:
  NormKernel(const Machine& machine, Norm op)
      : machine_(machine), op_(std::move(op)), interleaved_(machine, op_) {}

  std::string Name() const override { return "norm"; }
  bool SharesBindings() const override { return true; }
  bool HasEpilogue() const override { return false; }
  Arrangement Arrange(const BindContext& context, size_t rank) const override {
    if (auto arrangement = interleaved_.Match(context.Input(0))) return *std::move(arrangement);
    return {RowMajorOrder(rank), static_cast<size_t>(op_.axis_count)};
  }

  BoundKernel Bind(BindContext& context, const Shape& shape, BoundTail tail) const override {
    if (const auto arrangement = interleaved_.Match(context.Input(0))) {
      return interleaved_.Bind(context, *arrangement, std::move(tail));
    }
    context.RequireOrder(0, RowMajorOrder(shape.size()));
    const int64_t columns = ElementCount(std::span(shape).last(op_.axis_count));
    const int64_t rows = ElementCount(shape) / columns;
    const int64_t band = CeilDivide(kBandSize, columns);
    const double cycles = 15 + static_cast<double>(columns) / 2;
    machine_.OfferBands(context, rows, cycles).ReadByRows(0);
    return [=, this, tail = std::move(tail)](const Invocation& invocation) {
      const auto* in = invocation.Input<float>(0);
      auto* out = invocation.Output<float>();
      machine_.ForRows(invocation, rows, cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
        for (int64_t first = begin; first < end; first += band) {
          const int64_t count = std::min(band, end - first);
          machine_.simd.normalize_rows(in + first * columns, out + first * columns, count, columns,
                                       static_cast<float>(op_.epsilon), op_.centered);
          tail.Finish(invocation, out + first * columns, columns, first, 0, count, columns);
        }
      });
    };
  }

 private:
  const Machine& machine_;
  Norm op_;
  InterleavedNorm interleaved_;
};

}  // namespace

std::unique_ptr<HeadKernel> CompileNorm(const Machine& machine, const Node& node) {
  return std::make_unique<NormKernel>(machine, *HeadOf(node).As<Norm>());
}

}  // namespace ridgeline::cpu
