// Reductions, and the places of extremes.
#include "ops/reduce.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "base/type_dispatch.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/sections.h"
#include "devices/cpu/simd/reduce.h"
#include "devices/cpu/simple_kernel.h"
#include "ops/ranking.h"

namespace ridgeline::cpu {
namespace {

// Rows of up to this many elements are faster to transpose than to reduce across the lanes.
constexpr int64_t kShortRow = 16;
constexpr int64_t kLongRow = 1 << 18;
constexpr int64_t kRowParts = 32;
constexpr double kElementCycles = 1.0 / 8;

std::optional<Reduction> ReductionOf(const Reduce& op) {
  constexpr std::optional<Reduction> kByKind[] = {Reduction::kSum, Reduction::kMean, std::nullopt,
                                                  Reduction::kMax, Reduction::kMin};
  return kByKind[static_cast<int>(op.kind)];
}

std::optional<Reduction> ReductionOf(const ArgExtreme& op) {
  if (op.last) return std::nullopt;
  return op.largest ? Reduction::kArgMax : Reduction::kArgMin;
}

template <class CoreOp>
const ReduceKernels* FindKernels(const Simd& simd, const CoreOp& op, DataType type) {
  const std::optional<Reduction> reduction = ReductionOf(op);
  if (!reduction) return nullptr;
  return simd.find_reduce_kernels(*reduction, type == DataType::kBool ? DataType::kU8 : type);
}

// Every result is what the plain kernel makes of no elements.
BoundKernel BindEmpty(const Machine& machine, const PlainOp& op, const Layout& output) {
  const Tensor inputs[] = {Tensor(output.type, {0})};
  const Tensor results[] = {Tensor(output.type, {1})};
  op.Compute(inputs, results);
  const StridedCopy fill({output.type, output.shape, Strides(output.rank(), 0)}, output);
  return [&machine, fill, result = results[0]](const Invocation& invocation) {
    machine.Copy(fill, result.raw_data(), invocation.outputs[0]);
  };
}

// Reduces one run of neighbouring axes.
struct Pass {
  void Run(const Machine& machine, const std::byte* from, std::byte* to) const {
    const int64_t reduced = sections.reduced;
    const int64_t inner = sections.inner;
    const auto in = [&](int64_t index) { return from + index * sections.element_size; };
    const auto out = [&](int64_t index) { return to + index * result_size; };
    if (inner > 1) {
      return sections.ForEachStrip(
          machine, kElementCycles, [&](int64_t outer, int64_t column, int64_t columns) {
            kernels->each_column(in(outer * reduced * inner + column), inner, reduced, columns,
                                 out(outer * inner + column));
          });
    }
    if (splits_rows) {
      for (int64_t row = 0; row < sections.outer; ++row)
        RunInParts(machine, in(row * reduced), out(row));
      return;
    }
    const double cycles = 2 + static_cast<double>(reduced) * kElementCycles;
    machine.ForRanges(sections.outer, cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
      if (reduced > kShortRow)
        return kernels->each_row(in(begin * reduced), end - begin, reduced, out(begin));
      sections.ForEachTile(machine.simd, from, begin, end,
                           [&](int64_t row, int64_t rows, std::byte* tile) {
                             kernels->each_column(tile, rows, reduced, rows, out(row));
                           });
    });
  }

  // The parts depend on the length alone, so the result is the same for any number of threads.
  void RunInParts(const Machine& machine, const std::byte* row, std::byte* result) const {
    alignas(64) std::byte totals[kRowParts * sizeof(double)];
    const double cycles = static_cast<double>(sections.reduced) / kRowParts * kElementCycles;
    machine.ForRanges(kRowParts, cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
      for (int64_t part = begin; part < end; ++part) {
        const int64_t start = PartStart(sections.reduced, kRowParts, part);
        kernels->each_row(row + start * result_size, 1,
                          PartStart(sections.reduced, kRowParts, part + 1) - start,
                          totals + part * result_size);
      }
    });
    kernels->each_row(totals, 1, kRowParts, result);
  }

  Sections sections;
  const ReduceKernels* kernels;
  int64_t result_size;  // Of an element.
  bool splits_rows = false;
  Scratch<std::byte> result;  // Unless it is the last pass.
};

// Whether there are too few rows for the threads, and the reduction of parts gives the whole's.
bool SplitsRows(const Reduce& op, const Sections& sections, DataType type) {
  return sections.outer < kRowParts && sections.reduced >= kLongRow &&
         (op.kind != Reduce::Kind::kMean || (IsFloat(type) && sections.reduced % kRowParts == 0));
}
bool SplitsRows(const ArgExtreme& /*op*/, const Sections& /*sections*/, DataType /*type*/) {
  return false;
}

// `shape`, with the innermost run of axes that `target` reduces made 1.
Shape AfterOnePass(Shape shape, const Shape& target, const Axes& order) {
  bool found = false;
  for (auto axis = order.rbegin(); axis != order.rend() && !(found && target[*axis] > 1); ++axis) {
    found |= std::exchange(shape[*axis], target[*axis]) != target[*axis];
  }
  return shape;
}

// Keeps the input's memory order, unless an index in a column might not fit its lane.
template <class CoreOp>
BoundKernel BindReduction(const Machine& machine, const CoreOp& op, size_t /*input_count*/,
                          BindContext& context) {
  Layout layout = context.Input(0);
  const Layout output = context.Output(0);
  if (layout.size() == 0) return BindEmpty(machine, op, output);
  const bool very_long = layout.size() / output.size() > std::numeric_limits<int32_t>::max();
  const Axes order =
      very_long ? OrderWithReducedInnermost(layout, output.shape) : MemoryOrder(layout);
  context.RequireOrder(0, order);
  context.SetOutputOrder(0, order);
  std::vector<Pass> passes;
  do {
    if (!passes.empty()) passes.back().result = {context, static_cast<int64_t>(layout.bytes())};
    Shape kept = AfterOnePass(layout.shape, output.shape, order);
    passes.push_back({Sections(layout, kept, order), FindKernels(machine.simd, op, layout.type),
                      static_cast<int64_t>(SizeOf(output.type))});
    passes.back().splits_rows = SplitsRows(op, passes.back().sections, layout.type);
    layout.shape = std::move(kept);
  } while (layout.shape != output.shape);
  return [&machine, passes = std::move(passes)](const Invocation& invocation) {
    const std::byte* in = invocation.inputs[0];
    for (const Pass& pass : passes) {
      std::byte* out = &pass == &passes.back() ? invocation.outputs[0] : pass.result.In(invocation);
      pass.Run(machine, std::exchange(in, out), out);
    }
  };
}

}  // namespace

bool CanReduce(const Simd& simd, const Node& node) {
  const DataType type = node.inputs[0]->fact.type;
  const auto* reduce = node.op->As<Reduce>();
  return (reduce != nullptr ? FindKernels(simd, *reduce, type)
                            : FindKernels(simd, *node.op->As<ArgExtreme>(), type)) != nullptr;
}

std::unique_ptr<Kernel> CompileReduce(const Machine& machine, const Node& node) {
  return std::make_unique<SimpleKernel<Reduce>>(machine, node, BindReduction<Reduce>);
}

std::unique_ptr<Kernel> CompileArgExtreme(const Machine& machine, const Node& node) {
  return std::make_unique<SimpleKernel<ArgExtreme>>(machine, node, BindReduction<ArgExtreme>);
}

}  // namespace ridgeline::cpu
