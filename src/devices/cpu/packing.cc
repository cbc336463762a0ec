#include "devices/cpu/packing.h"

#include <algorithm>

#include "devices/cpu/whole_numbers.h"

namespace ridgeline::cpu {

Packer::Packer(const Machine& machine, const Layout& source, size_t depth_axes)
    : machine_(machine) {
  const Simd& simd = machine.simd;
  const size_t matrix_axes = source.rank() - 1 - depth_axes;
  const std::span<const int64_t> shape = source.shape;
  const int64_t depth = ElementCount(shape.subspan(matrix_axes, depth_axes));
  const int64_t columns = shape.back();
  const int64_t matrix_size = depth * RoundUp(columns, simd.lanes);
  size_ = ElementCount(shape.first(matrix_axes)) * matrix_size;

  // The copy of `panels` panels, which get an axis before the depth's.
  const auto copy = [&](int64_t panels, int64_t width) {
    Layout from = source;
    from.shape.back() = width;
    from.shape.insert(from.shape.begin() + static_cast<int64_t>(matrix_axes), panels);
    from.strides.insert(from.strides.begin() + static_cast<int64_t>(matrix_axes),
                        source.strides.back() * simd.panel_columns);
    Layout to = from;
    int64_t stride = 1;
    for (size_t axis = to.rank(); axis-- > 0;) {
      if (axis + 1 == matrix_axes) stride = matrix_size;
      to.strides[axis] = stride;
      stride *= axis + 1 == to.rank() ? RoundUp(width, simd.lanes) : to.shape[axis];
    }
    return StridedCopy(from, to, simd.transpose);
  };
  const int64_t full = columns / simd.panel_columns;
  const int64_t done = full * simd.panel_columns;
  if (full > 0) full_panels_ = copy(full, simd.panel_columns);
  if (done < columns) last_panel_ = copy(1, columns - done);
  last_source_offset_ = done * source.strides.back() * static_cast<int64_t>(sizeof(float));
  last_packed_offset_ = done * depth;
}

void Packer::Pack(const void* source, float* packed) const {
  if (full_panels_) machine_.Copy(*full_panels_, source, packed);
  if (last_panel_) {
    machine_.Copy(*last_panel_, static_cast<const std::byte*>(source) + last_source_offset_,
                  packed + last_packed_offset_);
  }
}

bool IsNarrow(const Simd& simd, int64_t depth, int64_t columns, int64_t run_length) {
  // Each result ends in a sum across the lanes, which costs about as much as this many steps.
  constexpr int64_t kSumSteps = 6;
  if (columns > simd.lanes || run_length == 0) return false;
  const int64_t steps = depth / run_length * CeilDivide(run_length, simd.lanes);
  return columns * (steps + kSumSteps) < depth;
}

PackedWeights PackWeights(const Machine& machine, const Tensor& weights, const Layout& source,
                          size_t depth_axes, int64_t run_length) {
  const int64_t columns = source.shape.back();
  const int64_t depth =
      ElementCount(std::span(source.shape).last(depth_axes + 1).first(depth_axes));
  const bool single = source.size() == depth * columns;
  if (single && IsNarrow(machine.simd, depth, columns, run_length)) {
    Axes order = RowMajorOrder(source.rank());
    std::rotate(order.begin(), order.end() - 1, order.end());
    const std::shared_ptr<float> packed = AllocateWeights(machine, source.size());
    const Layout transposed{source.type, source.shape, DenseStrides(source.shape, order)};
    machine.Copy(StridedCopy(source, transposed), weights.raw_data(), packed.get());
    return {.data = packed, .narrow = true};
  }
  const bool may_round = !AreWholeNumbers(weights);
  constexpr bool kHasFixedPoint = HasFeature("i16");
  if (kHasFixedPoint && may_round && IsWorthFixedPoint(machine, depth, columns)) {
    const auto pack_panel = [&](int64_t column, float* packed) {
      Layout panel = source;
      panel.shape.back() = std::min(machine.simd.panel_columns, columns - column);
      Packer(machine, panel, depth_axes)
          .Pack(weights.raw_data() + column * source.strides.back() * int64_t{sizeof(float)},
                packed);
    };
    const int64_t matrices = source.size() / (depth * columns);
    if (const auto fixed = FixedWeights::Quantize(machine, matrices, depth, columns, pack_panel)) {
      return {.data = {fixed, fixed->Panel(0, 0)}, .fixed = fixed};
    }
  }
  const Packer packer(machine, source, depth_axes);
  const std::shared_ptr<float> packed = AllocateWeights(machine, packer.size());
  packer.Pack(weights.raw_data(), packed.get());
  constexpr bool kPairs = HasSpeedup("paired_products");
  return {packed, kPairs && single && may_round
                      ? Balance::Apply(machine, packed.get(), depth, columns)
                      : nullptr};
}

std::shared_ptr<float> AllocateWeights(const Machine& machine, int64_t count) {
  return std::reinterpret_pointer_cast<float>(machine.weights.Allocate(count * sizeof(float)));
}

PackedOperand::PackedOperand(const Machine& machine, BindContext& context, const float* constant,
                             const Layout& source, size_t depth_axes)
    : constant_(constant) {
  if (constant != nullptr) return;
  scratch_ = {context, packer_.emplace(machine, source, depth_axes).size()};
}

const float* PackedOperand::Get(const Invocation& invocation) const {
  if (!packer_) return constant_;
  float* packed = scratch_.In(invocation);
  packer_->Pack(invocation.inputs[1], packed);
  return packed;
}

}  // namespace ridgeline::cpu
