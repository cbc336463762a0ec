#include "devices/gpu/kernel_source.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/check.h"
#include "devices/gpu/prelude.h"

namespace ridgeline::gpu {
namespace {

bool IsHalf(DataType type) { return type == DataType::kF16 || type == DataType::kBF16; }

std::string_view HalfName(DataType type) { return type == DataType::kF16 ? "f16" : "bf16"; }

template <class Index>
std::vector<std::byte> Packed(const std::vector<int64_t>& numbers) {
  const std::vector<Index> narrowed(numbers.begin(), numbers.end());
  const std::span bytes = std::as_bytes(std::span(narrowed));
  return {bytes.begin(), bytes.end()};
}

}  // namespace

std::byte* Operand::In(const Invocation& invocation) const {
  const std::byte* start = kind == Kind::kInput     ? invocation.inputs[index]
                           : kind == Kind::kOutput  ? invocation.outputs[index]
                           : kind == Kind::kScratch ? invocation.scratch + index
                           : kind == Kind::kStatus  ? invocation.status
                                                    : tensor.raw_data();
  return const_cast<std::byte*>(start) + offset * static_cast<int64_t>(SizeOf(layout.type));
}

std::string_view StoredType(DataType type) {
  // As ONNX numbers them.
  constexpr std::string_view kNames[] = {"",   "f32", "u8",  "i8",  "u16", "i16", "i32", "i64", "",
                                         "u8", "u16", "f64", "u32", "u64", "",    "",    "u16"};
  return kNames[static_cast<size_t>(type)];
}

std::string_view ValueType(DataType type) { return IsHalf(type) ? "f32" : StoredType(type); }

std::string KernelSource::Buffer(const Operand& operand) {
  int64_t reach = 0;
  for (size_t axis = 0; axis < operand.layout.rank(); ++axis) {
    reach += operand.layout.shape[axis] * std::abs(operand.layout.strides[axis]);
  }
  largest_index_ = std::max(largest_index_, reach);
  auto found = std::ranges::find_if(buffers_, [&](const Operand& known) {
    return known.kind == operand.kind && known.index == operand.index &&
           known.offset == operand.offset && known.layout.type == operand.layout.type &&
           known.tensor.raw_data() == operand.tensor.raw_data();
  });
  if (found == buffers_.end()) found = buffers_.insert(found, operand);
  return fmt::format("b{}", found - buffers_.begin());
}

std::string KernelSource::Number(int64_t value) {
  largest_index_ = std::max(largest_index_, std::abs(value));
  numbers_.push_back(value);
  return fmt::format("n.at[{}]", numbers_.size() - 1);
}

std::string KernelSource::Offset(const std::string& index, const Shape& shape,
                                 const Strides& strides) {
  const LoopNest nest = LoopNest::Merge(shape, {strides}, RowMajorOrder(shape.size()), 0);
  std::string sum;
  int64_t inner = 1;
  for (size_t loop = nest.sizes.size(); loop-- > 0; inner *= nest.sizes[loop]) {
    const int64_t stride = nest.strides[0][loop];
    if (stride == 0) continue;
    sum += (sum.empty() ? "(" : " + (") + index + ")";
    if (loop + 1 < nest.sizes.size()) sum += " / " + Number(inner);
    if (loop > 0) sum += " % " + Number(nest.sizes[loop]);
    if (stride != 1) sum += " * " + Number(stride);
  }
  return sum.empty() ? "0" : sum;
}

std::string KernelSource::Offset(const Position& position, const Layout& layout) {
  const Strides strides = BroadcastStrides(layout, position.shape);
  std::string sum;
  for (const auto& [variable, axes] : position.parts) {
    const std::string part =
        Offset(variable, Permute(position.shape, axes), Permute(strides, axes));
    if (part != "0") sum += (sum.empty() ? "" : " + ") + part;
  }
  return sum.empty() ? "0" : sum;
}

std::string KernelSource::Load(const Operand& operand, const std::string& offset) {
  std::string element = fmt::format("{}[{}]", Buffer(operand), offset);
  const DataType type = operand.layout.type;
  return IsHalf(type) ? fmt::format("from_{}({})", HalfName(type), element) : element;
}

void KernelSource::Store(const Operand& operand, const std::string& offset,
                         const std::string& value) {
  const DataType type = operand.layout.type;
  Line("{}[{}] = {};", Buffer(operand), offset,
       IsHalf(type) ? fmt::format("to_{}({})", HalfName(type), value) : value);
}

std::string KernelSource::Let(std::string_view type, const std::string& value) {
  std::string name = NewName();
  Line("const {} {} = {};", type, name, value);
  return name;
}

void KernelSource::ForEachElement(int64_t count, int64_t work) {
  // A CPU's compiler vectorises either across a group's threads or within one.
  const int64_t threads =
      target_.is_cpu() && work > 1 ? 1 : std::min<int64_t>(target_.gpu.traits().most_threads, 256);
  grid_ = {CeilDivide(count, threads), threads};
  Line("const Index i = (Index)GROUP * {} + THREAD;", threads);
  Line("if (i >= {}) return;", Number(count));
}

Position KernelSource::ForEachElement(const Shape& shape, const Axes& order) {
  ForEachElement(ElementCount(shape));
  return {shape, {{"i", order}}};
}

std::vector<std::string> KernelSource::Coordinates(const Position& position) {
  std::vector<std::string> names(position.shape.size());
  for (const auto& [variable, axes] : position.parts) {
    std::string rest = variable;
    for (size_t place = axes.size(); place-- > 1;) {
      const std::string size = Number(position.shape[axes[place]]);
      names[axes[place]] = Let("Index", fmt::format("{} % {}", rest, size));
      rest = Let("Index", fmt::format("{} / {}", rest, size));
    }
    if (!axes.empty()) names[axes.front()] = rest;
  }
  return names;
}

std::string KernelSource::Loop(int64_t count) {
  std::string name = NewName();
  Line("for (Index {0} = 0; {0} < {1}; ++{0}) {{", name, Number(count));
  return name;
}

std::string KernelSource::Source() const {
  std::string parameters;
  std::string pointers;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    parameters += fmt::format("BUFFER(b{}), ", i);
    pointers += fmt::format("GLOBAL {1}* const b{0} = (GLOBAL {1}*)POINTER(b{0});\n", i,
                            StoredType(buffers_[i].layout.type));
  }
  return fmt::format(
      "{}typedef {} Index;\ntypedef struct {{ Index at[{}]; }} Numbers;\n"
      "KERNEL({}) run({}Numbers n) {{\n{}{}}}\n",
      kPrelude, HasWideIndices() ? "i64" : "i32", numbers_.size(), grid_.threads, parameters,
      pointers, body_);
}

BoundKernel KernelSource::Finish() {
  if (grid_.groups == 0) return [](const Invocation& /*invocation*/) {};
  if (buffers_.size() > kMaxBuffers) ThrowUnsupported("a kernel has over {} tensors", kMaxBuffers);
  return [gpu = &target_.gpu, program = target_.gpu.ProgramFor(Source()), grid = grid_,
          buffers = std::move(buffers_),
          numbers = HasWideIndices() ? Packed<int64_t>(numbers_)
                                     : Packed<int32_t>(numbers_)](const Invocation& invocation) {
    const std::byte* addresses[kMaxBuffers];
    for (size_t i = 0; i < buffers.size(); ++i) addresses[i] = buffers[i].In(invocation);
    gpu->Launch(program, grid, {addresses, buffers.size()}, numbers);
  };
}

BoundKernel InSequence(std::vector<BoundKernel> kernels) {
  return [kernels = std::move(kernels)](const Invocation& invocation) {
    for (const BoundKernel& kernel : kernels) kernel(invocation);
  };
}

}  // namespace ridgeline::gpu
