#include "ops/resize.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "devices/cpu/kernels.h"
#include "devices/cpu/simple_kernel.h"

namespace ridgeline::cpu {
namespace {

// The tables behind a LaneGroups, for rows too short to fill vectors.
struct LaneTables {
  std::vector<int64_t> ends;
  std::vector<int64_t> bases;
  std::vector<int32_t> lanes;
  std::vector<float> weights;
};

// Empty unless the groups are large enough to be worth a vector of `width` lanes each.
LaneTables GroupIntoLanes(const ResizeTable& table, int64_t inner, int64_t width) {
  if (inner >= width / 2) return {};
  const int64_t size = std::ssize(table.indices) / table.taps * inner;
  const auto entry = [&](int64_t output, int64_t tap) { return output / inner * table.taps + tap; };
  const auto source = [&](int64_t output, int64_t tap) {
    return table.indices[entry(output, tap)] * inner + output % inner;
  };
  LaneTables groups;
  for (int64_t start = 0; start < size; start = groups.ends.back()) {
    if (std::ssize(groups.ends) > size / (2 * inner)) return {};
    int64_t end = std::min(size, start + width);
    for (int64_t tap = 0; tap < table.taps; ++tap) {
      int64_t low = source(start, tap);
      int64_t high = low;
      for (int64_t output = start + 1; output < end; ++output) {
        const int64_t next = source(output, tap);
        high = std::max(high, next);
        if (high - std::min(low, next) >= width) end = output;
        if (output < end) low = std::min(low, next);
      }
      groups.bases.push_back(low);
    }
    groups.ends.push_back(end);
    for (int64_t i = 0; i < table.taps * width; ++i) {
      const int64_t tap = i / width;
      const int64_t output = std::min(start + i % width, end - 1);
      groups.lanes.push_back(
          static_cast<int32_t>(source(output, tap) - groups.bases.end()[tap - table.taps]));
      groups.weights.push_back(static_cast<float>(table.weights[entry(output, tap)]));
    }
  }
  return groups;
}

// Resizes the middle axis of [outer, input_size, inner].
struct Pass {
  int64_t outer;
  int64_t input_size;
  int64_t output_size;
  int64_t inner;
  int64_t taps;
  LaneTables groups;
  std::vector<int64_t> indices;
  std::vector<float> weights;
  Scratch<std::byte> result;  // Unless it is the last pass.

  // For elements of another type, which are only copied.
  void Pick(const Machine& machine, const std::byte* in, std::byte* out, int64_t size) const {
    const int64_t bytes = inner * size;
    const double cycles = 4 + static_cast<double>(bytes) / 32;
    machine.ForRanges(outer * output_size, cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t source = row / output_size * input_size + indices[row % output_size];
        std::copy_n(in + source * bytes, bytes, out + row * bytes);
      }
    });
  }

  void Run(const Machine& machine, const float* in, float* out) const {
    const bool grouped = !groups.ends.empty();
    const int64_t steps = grouped ? std::ssize(groups.ends) : output_size;
    const LaneGroups lanes{groups.ends.data(), groups.bases.data(), groups.lanes.data(),
                           groups.weights.data(), taps};
    const double cycles = static_cast<double>(taps * CeilDivide(inner, machine.simd.lanes)) * 2;
    machine.ForRanges(outer * steps, cycles, [&](int64_t begin, int64_t end, int /*thread*/) {
      for (int64_t slice = begin / steps; slice * steps < end; ++slice) {
        const int64_t first = std::max<int64_t>(begin - slice * steps, 0);
        const int64_t last = std::min(end - slice * steps, steps);
        const float* from = in + slice * input_size * inner;
        float* to = out + slice * output_size * inner;
        grouped ? machine.simd.mix_lanes(from, input_size * inner, lanes, first, last, to)
                : machine.simd.mix_rows(from, &indices[first * taps], &weights[first * taps], taps,
                                        last - first, inner, to + first * inner);
      }
    });
  }
};

// The slabs of the output that a crop takes from outside the input, each with its offset.
std::vector<std::pair<StridedCopy, int64_t>> OutsideSlabs(const std::vector<ResizeTable>& tables,
                                                          const Layout& output) {
  std::vector<std::pair<StridedCopy, int64_t>> slabs;
  for (size_t axis = 0; axis < tables.size(); ++axis) {
    const std::vector<int64_t>& outside = tables[axis].extrapolated;
    for (size_t first = 0, end = 1; first < outside.size(); first = end++) {
      while (end < outside.size() && outside[end] == outside[end - 1] + 1) ++end;
      Layout slab = output;
      slab.shape[axis] = static_cast<int64_t>(end - first);
      slabs.emplace_back(StridedCopy({slab.type, slab.shape, Strides(slab.rank(), 0)}, slab),
                         outside[first] * output.strides[axis]);
    }
  }
  return slabs;
}

// One pass for each axis that changes, in the input's memory order. Inner axes are the slowest, so
// they are resized while the tensor is smallest: after those that shrink, and before those that
// grow.
BoundKernel BindResize(const Machine& machine, const Resize& op, size_t /*input_count*/,
                       BindContext& context) {
  const Layout given = context.Input(Resize::kX);
  // Where the order must change, it does so while the tensor is small.
  const bool reorders = context.Output(0).size() >= 2 * given.size() && context.FeedsResult();
  const Axes order = reorders ? RowMajorOrder(given.rank()) : MemoryOrder(given);
  const Layout input = context.RequireOrder(Resize::kX, order);
  context.SetOutputOrder(0, order);
  const Shape target = Permute(context.Output(0).shape, order);
  std::vector<ResizeTable> tables = op.Tables(input.shape, context.Parameters(Resize::kTarget),
                                              context.Parameters(Resize::kRegion));
  Shape shape = Permute(input.shape, order);
  std::vector<Pass> passes;
  const auto size = static_cast<int64_t>(SizeOf(input.type));
  const auto resize = [&](size_t place) {
    ResizeTable& table = tables[order[place]];
    if (table.identity) return;
    if (!passes.empty()) passes.back().result = {context, ElementCount(shape) * size};
    const int64_t inner = ElementCount(std::span(shape).subspan(place + 1));
    passes.push_back({ElementCount(std::span(shape).first(place)),
                      shape[place],
                      target[place],
                      inner,
                      table.taps,
                      GroupIntoLanes(table, inner, machine.simd.lanes),
                      std::move(table.indices),
                      {table.weights.begin(), table.weights.end()}});
    shape[place] = target[place];
    table.identity = true;
  };
  for (size_t place = 0; place < shape.size(); ++place) {
    if (target[place] < shape[place]) resize(place);
  }
  for (size_t place = shape.size(); place-- > 0;) resize(place);
  if (passes.empty()) passes.push_back({1, 1, 1, input.size(), 1, {}, {0}, {1}});
  return [&machine, passes = std::move(passes), slabs = OutsideSlabs(tables, context.Output(0)),
          fill = static_cast<float>(op.extrapolation), size,
          floats = input.type == DataType::kF32](const Invocation& invocation) {
    const std::byte* in = invocation.inputs[Resize::kX];
    for (const Pass& pass : passes) {
      std::byte* out = &pass == &passes.back() ? invocation.outputs[0] : pass.result.In(invocation);
      floats ? pass.Run(machine, reinterpret_cast<const float*>(in), reinterpret_cast<float*>(out))
             : pass.Pick(machine, in, out, size);
      in = out;
    }
    for (const auto& [slab, offset] : slabs)
      machine.Copy(slab, &fill, invocation.Output<float>() + offset);
  };
}

}  // namespace

std::unique_ptr<Kernel> CompileResize(const Machine& machine, const Node& node) {
  return std::make_unique<SimpleKernel<Resize>>(machine, node, BindResize);
}

}  // namespace ridgeline::cpu
