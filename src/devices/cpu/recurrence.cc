// Recurrent layers. Threads take whole directions or groups of sequences, which need no
// synchronisation. Failing that they share each step, and each keeps its units' weights in its
// cache.
#include "ops/recurrence.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "devices/cpu/contraction.h"
#include "devices/cpu/elementwise.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/packing.h"

namespace ridgeline::cpu {
namespace {

using enum Recurrence::Input;
using enum Recurrence::Operand;

// A thread's share of one step must take this long to pay for the hand-over.
constexpr double kLeastSharedCycles = 4000;

struct Cell {
  bool reverse;
  std::optional<BlockProgram> memory;
  BlockProgram hidden;
};

struct Span {
  int64_t size() const { return end - begin; }

  int64_t begin;
  int64_t end;
};

// The units are cut into slices. The weights of a slice's early gates are one matrix, and those of
// its late gates another.
struct Layer {
  int64_t gates;
  std::vector<Span> phases;  // Of gates: the early ones, and any late ones.
  std::vector<Cell> cells;   // One for each direction.
  // These two are empty unless the weights are constant.
  std::vector<Span> slices;
  std::vector<PackedWeights> matrices;  // [direction][phase][slice].
};

// The states live in outputs 1 and 2. A step writes its new hidden state to output 0, since other
// threads still read the old one, and then copies it.
class BoundRecurrence {
 public:
  BoundRecurrence(const Machine& machine, const Layer& layer, BindContext& context)
      : machine_(machine),
        layer_(layer),
        weights_(machine, context, layer.matrices.empty() ? nullptr : layer.matrices[0].data.get(),
                 context.Input(kWeights), 1),
        projected_(UnitStrides(context, kProjected)),
        vectors_(UnitStrides(context, kVectors)),
        length_stride_(context.Input(kLengths).strides[0]),
        copy_hidden_(context.Input(kHidden), context.Output(1)),
        copy_memory_(context.Input(kMemory), context.Output(2)),
        steps_(context.Output(0).shape[0]),
        directions_(std::ssize(layer.cells)),
        batch_(context.Output(0).shape[2]),
        units_(context.Output(0).shape[3]),
        slices_(layer.slices.empty() ? std::vector<Span>{{0, units_}} : layer.slices),
        product_stride_(RoundUp(layer.gates * units_, machine.simd.lanes) + machine.simd.lanes),
        products_(context, directions_ * batch_ * product_stride_) {
    // Exporters go on to join the directions of each sequence, which is then a view.
    context.SetOutputOrder(0, {0, 2, 1, 3});
    ShareWork();
    BindProducts(context);
  }

  void operator()(const Invocation& invocation) const {
    for (int64_t row = 0; row < batch_; ++row) {
      Recurrence::RequireLength(Length(invocation, row), steps_);
    }
    copy_hidden_.Run(invocation.inputs[kHidden], invocation.outputs[1]);
    copy_memory_.Run(invocation.inputs[kMemory], invocation.outputs[2]);
    const float* weights = weights_.Get(invocation);
    machine_.ForEach(directions_ * groups_, parallel_groups_, 0, [&](int64_t task, int thread) {
      const int64_t group = task % groups_;
      RunGroup({invocation, weights, task / groups_, thread},
               {PartStart(batch_, groups_, group), PartStart(batch_, groups_, group + 1)});
    });
  }

 private:
  struct Step {
    const Invocation& invocation;
    const float* weights;
    int64_t direction;
    int thread;
    int64_t time = 0;
    Span rows = {};  // From the first to the last sequence that has this step.
  };

  static Strides UnitStrides(BindContext& context, size_t input) {
    const Shape shape = context.Input(input).shape;
    return RequireDenseOrRepeated(context, input, shape, RowMajorOrder(shape.size())).strides;
  }

  void ShareWork() {
    const int64_t weights = layer_.gates * units_ * RoundUp(units_, machine_.simd.lanes);
    // With few rows, a step is limited by reading the weights.
    const double step_cycles = machine_.ProductCycles(static_cast<double>(weights)) *
                               static_cast<double>(std::max<int64_t>(batch_, 3));
    const int64_t threads =
        machine_.ThreadsFor(step_cycles * static_cast<double>(steps_ * directions_));
    const bool cached = weights * static_cast<int64_t>(sizeof(float)) <= machine_.l2_bytes / 2;
    const int64_t most_groups = cached ? batch_ : batch_ / (4 * kTileRows);
    groups_ = std::max(CeilDivide(batch_, kMaxBlockRows),
                       std::min(most_groups, CeilDivide(threads, directions_)));
    const auto shares = static_cast<int64_t>(
        std::clamp(step_cycles / kLeastSharedCycles, 1.0,
                   static_cast<double>(std::min<int64_t>(threads, std::ssize(slices_)))));
    parallel_groups_ = threads > 1 && directions_ * groups_ >= shares;
    if (!parallel_groups_) {
      groups_ = CeilDivide(batch_, kMaxBlockRows);
      shares_ = shares;
    }
  }

  void BindProducts(BindContext& context) {
    context.ReserveThreadScratch(0, machine_.pool.threads());
    for (int64_t direction = 0; direction < directions_; ++direction) {
      for (const Span gates : layer_.phases) {
        for (const Span units : slices_) {
          ContractionShape shape{.row_sizes = {CeilDivide(batch_, groups_)},
                                 .row_strides = {units_},
                                 .segment_offsets = {0},
                                 .segment_length = units_,
                                 .columns = gates.size() * units.size(),
                                 .products = {{}},
                                 .output_stride = product_stride_,
                                 .profiled = contractions_.empty()};
          if (layer_.matrices.empty()) {
            shape.columns = units_;
            shape.products.clear();
            for (int64_t gate = 0; gate < gates.size(); ++gate) {
              shape.products.push_back(
                  {0, direction * layer_.gates + gates.begin + gate, 0, gate * units_});
            }
          }
          contractions_.emplace_back(machine_, context, Matrix(contractions_.size()),
                                     std::move(shape), BoundTail());
        }
      }
    }
  }

  const PackedWeights& Matrix(size_t index) const {
    static const PackedWeights kPackedOnEachRun;
    return layer_.matrices.empty() ? kPackedOnEachRun : layer_.matrices[index];
  }

  int64_t Length(const Invocation& invocation, int64_t row) const {
    return invocation.Input<int64_t>(kLengths)[row * length_stride_];
  }
  bool IsActive(const Step& step, int64_t row) const {
    return step.time < Length(step.invocation, row);
  }
  float* State(const Step& step, Recurrence::Operand state, int64_t row) const {
    return step.invocation.Output<float>(1 + state) + (step.direction * batch_ + row) * units_;
  }
  float* History(const Step& step, int64_t row) const {
    return step.invocation.Output<float>() +
           ((step.time * batch_ + row) * directions_ + step.direction) * units_;
  }
  const float* Projection(const Step& step, int64_t gate, int64_t row) const {
    return step.invocation.Input<float>(kProjected) + step.time * projected_[0] +
           row * projected_[1] + step.direction * projected_[2] + gate * projected_[3];
  }
  // Of the first of a slice's units. A row is [slice][gate][unit].
  float* Product(const Step& step, Span units, int64_t gate, int64_t row) const {
    return products_.In(step.invocation) + (step.direction * batch_ + row) * product_stride_ +
           units.begin * layer_.gates + gate * units.size();
  }

  void RunGroup(Step step, Span group) const {
    for (int64_t count = 0; count < steps_; ++count) {
      step.time = layer_.cells[step.direction].reverse ? steps_ - 1 - count : count;
      step.rows = group;
      while (step.rows.size() > 0 && !IsActive(step, step.rows.begin)) ++step.rows.begin;
      while (step.rows.size() > 0 && !IsActive(step, step.rows.end - 1)) --step.rows.end;
      if (step.rows.size() > 0) RunStep(step);
      for (int64_t row = group.begin; row < group.end; ++row) {
        if (IsActive(step, row)) {
          std::copy_n(History(step, row), units_, State(step, kHiddenState, row));
        } else {
          std::fill_n(History(step, row), units_, 0.0F);
        }
      }
    }
    for (int64_t row = group.begin; row < group.end; ++row) {
      if (Length(step.invocation, row) > 0) continue;
      std::fill_n(State(step, kHiddenState, row), units_, 0.0F);
      std::fill_n(State(step, kMemoryState, row), units_, 0.0F);
    }
  }

  void RunStep(const Step& step) const {
    const Cell& cell = layer_.cells[step.direction];
    for (size_t phase = 0; phase < layer_.phases.size(); ++phase) {
      ForSlices(step, [&](size_t slice, int thread) {
        const Span units = slices_[slice];
        Multiply(step, phase, slice, thread);
        if (phase == 0 && cell.memory) {
          Update(step, *cell.memory, units, State(step, kMemoryState, 0), units_);
        }
        if (phase + 1 < layer_.phases.size()) return;
        Update(step, cell.hidden, units, History(step, 0), directions_ * units_);
      });
    }
  }

  // Calls body(slice, thread). Every other step goes backwards, to start on the weights that are
  // still in the cache.
  template <class Body>
  void ForSlices(const Step& step, const Body& body) const {
    machine_.ForEach(shares_, shares_ > 1, step.thread, [&](int64_t share, int thread) {
      const int64_t first = PartStart(std::ssize(slices_), shares_, share);
      const int64_t count = PartStart(std::ssize(slices_), shares_, share + 1) - first;
      for (int64_t turn = 0; turn < count; ++turn) {
        body(first + (step.time % 2 == 0 ? turn : count - 1 - turn), thread);
      }
    });
  }

  void Multiply(const Step& step, size_t phase, size_t slice, int thread) const {
    const Span gates = layer_.phases[phase];
    const Span units = slices_[slice];
    // What the updates read and write has left the caches, in pieces too short for the hardware.
    PrefetchQueue wanted;
    const int64_t rows = step.rows.size();
    for (int64_t gate = gates.begin; gate < gates.end; ++gate) {
      wanted.Add(Projection(step, gate, step.rows.begin) + units.begin * projected_[4], rows,
                 projected_[1], units.size() * projected_[4], false);
    }
    wanted.Add(History(step, step.rows.begin) + units.begin, rows, directions_ * units_,
               units.size(), true);
    wanted.Divide(CeilDivide(rows, kTileRows) *
                  CeilDivide(gates.size() * units.size(), machine_.simd.panel_columns));
    auto* output = reinterpret_cast<std::byte*>(Product(step, units, gates.begin, step.rows.begin));
    const Band band{.begin = 0, .end = rows};
    Invocation here = step.invocation;
    here.outputs = &output;
    here.thread_scratch += thread * here.thread_scratch_stride;
    here.band = &band;
    const size_t index = (step.direction * layer_.phases.size() + phase) * slices_.size() + slice;
    const PackedWeights& matrix = Matrix(index);
    const float* state = State(step, phase == 0 ? kHiddenState : kMemoryState, step.rows.begin);
    contractions_[index].RunRows(here, state, matrix.data ? matrix.data.get() : step.weights,
                                 matrix, 0, rows, &wanted);
  }

  // Runs `program` on each run of sequences that have this step.
  void Update(const Step& step, const BlockProgram& program, Span units, float* out,
              int64_t out_stride) const {
    BlockOperand operands[kOperandCount];
    const auto set = [&](int64_t operand, const float* row, int64_t row_stride, int64_t stride) {
      operands[operand] = {reinterpret_cast<const std::byte*>(row + units.begin * stride),
                           row_stride, stride};
    };
    const auto* vectors = step.invocation.Input<float>(kVectors) + step.direction * vectors_[0];
    for (int i = 0; i < Recurrence::kVectorCount; ++i) {
      set(kFirstVector + i, vectors + i * vectors_[1], 0, units_ > 1 ? vectors_[2] : 0);
    }
    for (int64_t row = step.rows.begin, end = row; row < step.rows.end; row = ++end) {
      while (end < step.rows.end && IsActive(step, end)) ++end;
      if (end == row) continue;
      for (const auto state : {kHiddenState, kMemoryState}) {
        set(state, State(step, state, row), units_, 1);
      }
      for (int64_t gate = 0; gate < layer_.gates; ++gate) {
        set(kFirstProjection + gate, Projection(step, gate, row), projected_[1],
            units_ > 1 ? projected_[4] : 0);
        set(kFirstProduct + gate, Product(step, units, gate, row) - units.begin, product_stride_,
            1);
      }
      program.Run(operands, out + row * out_stride + units.begin, out_stride, end - row,
                  units.size());
    }
  }

  const Machine& machine_;
  const Layer& layer_;
  PackedOperand weights_;
  Strides projected_;
  Strides vectors_;
  int64_t length_stride_;
  StridedCopy copy_hidden_;
  StridedCopy copy_memory_;
  int64_t steps_;
  int64_t directions_;
  int64_t batch_;
  int64_t units_;
  std::vector<Span> slices_;
  int64_t product_stride_;  // Not a power of two, whose rows would share cache sets.
  Scratch<float> products_;
  int64_t groups_ = 1;  // Of sequences.
  bool parallel_groups_ = false;
  int64_t shares_ = 1;                     // Of the units of one step.
  std::vector<Contraction> contractions_;  // As Layer::matrices.
};

class RecurrenceKernel final : public Kernel {
 public:
  RecurrenceKernel(const Machine& machine, const Recurrence& op, const Tensor& weights)
      : machine_(machine), layer_{op.gates, {{0, op.gates - op.late_gates}}} {
    if (op.late_gates > 0) layer_.phases.push_back({op.gates - op.late_gates, op.gates});
    for (const Recurrence::Direction& direction : op.directions) {
      layer_.cells.push_back({direction.reverse, {}, BlockProgram(direction.hidden, machine.simd)});
      if (direction.memory) layer_.cells.back().memory.emplace(*direction.memory, machine.simd);
    }
    if (!weights.defined() || weights.size() == 0) return;
    CutSlices(weights.shape().back());
    for (int64_t direction = 0; direction < weights.shape()[0]; ++direction) {
      for (const Span gates : layer_.phases) {
        for (const Span units : layer_.slices) Pack(weights, direction, gates, units);
      }
    }
  }

  std::string Name() const override {
    if (layer_.matrices.empty()) return "recurrence";
    return std::string(layer_.matrices[0].FormName("packed")) + " recurrence";
  }
  bool Reads(size_t input) const override { return input != kWeights || layer_.matrices.empty(); }

  BoundKernel Bind(BindContext& context) const override {
    return BoundRecurrence(machine_, layer_, context);
  }

 private:
  // Weights that crowd the cache, or are worth sharing, get a slice for each panel of units.
  void CutSlices(int64_t units) {
    const bool small =
        layer_.gates * units * units * int64_t{sizeof(float)} <= machine_.l2_bytes / 3;
    const int64_t width = small ? units : machine_.simd.panel_columns;
    for (int64_t begin = 0; begin < units; begin += width) {
      layer_.slices.push_back({begin, std::min(units, begin + width)});
    }
  }

  void Pack(const Tensor& weights, int64_t direction, Span gates, Span units) {
    const Strides& strides = weights.strides();
    const int64_t depth = weights.shape().back();
    const int64_t offset =
        direction * strides[0] + gates.begin * strides[1] + units.begin * strides[3];
    const Tensor part = weights.View({depth, gates.size(), units.size()},
                                     {strides[2], strides[1], strides[3]}, offset);
    const Tensor dense(DataType::kF32, part.shape());
    machine_.Copy(StridedCopy(part.layout(), dense.layout(), machine_.simd.transpose),
                  part.raw_data(), dense.raw_data());
    const Layout matrix = Layout::RowMajor(DataType::kF32, {depth, gates.size() * units.size()});
    layer_.matrices.push_back(PackWeights(machine_, dense, matrix, 1, depth));
  }

  const Machine& machine_;
  Layer layer_;
};

}  // namespace

std::unique_ptr<Kernel> CompileRecurrence(const Machine& machine, const Node& node) {
  return std::make_unique<RecurrenceKernel>(machine, *node.op->As<Recurrence>(),
                                            node.inputs[kWeights]->fact.constant);
}

}  // namespace ridgeline::cpu
