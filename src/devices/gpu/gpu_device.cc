#include "devices/gpu/gpu_device.h"

#include <algorithm>

#include "base/type_dispatch.h"
#include "ops/elementwise.h"
#include "ops/reduce.h"
#include "ops/rescale.h"
#include "ops/resize.h"
#include "ops/scatter.h"

namespace ridgeline::gpu {
namespace {

using enum DataType;

constexpr size_t kMaxInputs = 40;  // OpenCL promises room for only so many arguments.

enum class Order : uint8_t { kRowMajor, kOfInput };

struct Entry {
  std::string_view op;
  std::vector<DataType> types;  // Of input 0. Empty for any.
  Order order;
  Emitter emit;  // Null for those with kernels of their own.
};

const Entry* FindEntry(const Node& node) {
  using enum Order;
  static const std::vector<DataType> kWords = {kF32, kF64, kI32, kI64, kU32, kU64};
  static const Entry kEntries[] = {
      {"concat", {}, kOfInput},
      {"conv", {kF32, kF64}},
      {"cumulative", kWords, kOfInput, EmitCumulative},
      {"elementwise", {}, kOfInput, EmitElementwise},
      {"fourier", {kF32, kF64}, kRowMajor},
      {"gather", {}, kRowMajor, EmitGather},
      {"gather_at", {}, kRowMajor, EmitGatherAt},
      {"integer_conv"},
      {"integer_matmul"},
      {"integer_norm", {}, kOfInput, EmitIntegerNorm},
      {"integer_softmax", {}, kRowMajor, EmitIntegerSoftmax},
      {"log_softmax", {kF32}, kOfInput, EmitSoftmax},
      {"lookup", {}, kOfInput, EmitLookup},
      {"matmul", kWords},
      {"norm", {kF32}, kOfInput, EmitNorm},
      {"pad", {}, kOfInput, EmitPad},
      {"pool", {kF32, kF64, kI32, kU8, kI8, kU16, kI16}, kOfInput, EmitPool},
      {"reduce", {kF32, kF64, kI32, kI64, kU32, kU64, kU8, kI8, kBool}, kOfInput, EmitReduce},
      {"rescale", {}, kOfInput, EmitRescale},
      {"resize", {}, kOfInput, EmitResize},
      {"scatter", {kF32, kF64}, kRowMajor},
      {"softmax", {kF32}, kOfInput, EmitSoftmax},
      {"transposed_conv", {kF32}},
  };
  const Entry* entry = std::ranges::find(kEntries, node.op->Name(), &Entry::op);
  return entry != std::end(kEntries) ? entry : nullptr;
}

bool UsesDoubles(const Node& node) {
  const auto* tailed = node.op->As<WithTail>();
  const auto* elementwise = node.op->As<Elementwise>();
  const Expression* expression = tailed != nullptr        ? &tailed->tail
                                 : elementwise != nullptr ? &elementwise->expression
                                                          : nullptr;
  return node.inputs[0]->fact.type == kF64 ||
         (expression != nullptr &&
          std::ranges::count(expression->instructions(), kF64, &Instruction::type) > 0);
}

const char* LimitOf(const Node& node) {
  const DataType type = node.inputs[0]->fact.type;
  if (node.op->As<RescaledProduct>() != nullptr) return "its rescale is a kernel of its own";
  if (node.op->Name() != "concat" && node.inputs.size() > kMaxInputs)
    return "it has too many inputs";
  if (const auto* resize = node.op->As<Resize>()) {
    if (resize->coordinates == Resize::Coordinates::kCrop) return "it does not crop and resize";
    if (resize->mode != Resize::Mode::kNearest && type != kF32)
      return "it interpolates only float32";
  }
  const auto* scatter = node.op->As<Scatter>();
  if (scatter != nullptr && (scatter->addressing.kind != Addressing::Kind::kTuples ||
                             scatter->addressing.axis != 0 || scatter->reduction != Function::kAdd))
    return "it only adds to slices";
  const auto* reduce = node.op->As<Reduce>();
  const bool is_mean = reduce != nullptr && reduce->kind == Reduce::Kind::kMean;
  return is_mean && !IsFloat(type) ? "it has no mean of integers" : nullptr;
}

class SimpleHead final : public Head {
 public:
  SimpleHead(const Target& target, const Entry& entry, const Node& node)
      : target_(target), entry_(entry), op_(node.op), inputs_(node.inputs.size()) {
    if (const auto* tailed = op_->As<WithTail>())
      std::tie(op_, inputs_) = std::pair(tailed->head, tailed->head_inputs);
  }

  std::string Name() const override { return std::string(entry_.op); }

  Axes Order(const BindContext& context, size_t rank) const override {
    Layout largest = Layout::RowMajor(kU8, Shape(rank, 1));
    for (size_t i = 0; entry_.order == gpu::Order::kOfInput && i < inputs_; ++i) {
      Layout input = context.Input(i);
      if (input.rank() == rank && input.size() > largest.size()) largest = std::move(input);
    }
    return MemoryOrder(largest);
  }

  BoundKernel Bind(BindContext& context, const Sink& sink) const override {
    if (entry_.op == "scatter") return BindScatterAdd(target_, context, sink.output);
    if (entry_.op == "concat") return BindConcat(target_, context, *op_, inputs_, sink.output);
    if (entry_.op == "fourier") return BindFourier(target_, context, *op_, inputs_, sink.output);
    KernelSource code(target_);
    entry_.emit(code, context, *op_, inputs_, sink);
    return code.Finish();
  }

 private:
  Target target_;
  const Entry& entry_;
  std::shared_ptr<const Op> op_;
  size_t inputs_;
};

class GpuDevice final : public Device {
 public:
  GpuDevice(const Target& target, DeviceInfo info, LibraryCompiler library)
      : target_(target), info_(std::move(info)), library_(std::move(library)) {}

  DeviceInfo Describe() const override { return info_; }
  DeviceQueue* Queue() const override { return &target_.gpu; }

  std::optional<std::string> Decline(const Node& node) const override {
    const Entry* entry = FindEntry(node);
    if (entry == nullptr) return fmt::format("it has no kernel for {}", node.op->Name());
    const DataType type = node.inputs[0]->fact.type;
    if (!entry->types.empty() && std::ranges::count(entry->types, type) == 0) {
      return fmt::format("it has no {} kernel for {}", NameOf(type), entry->op);
    }
    if (!target_.gpu.traits().has_doubles && UsesDoubles(node)) return "the device has no float64";
    if (const char* limit = LimitOf(node)) return limit;
    return std::nullopt;
  }

  // The parts of the others, such as a recurrence, would be slower than another device.
  bool WantsParts(const Node& node) const override {
    const std::string_view op = node.op->Name();
    return op == "algebra" || op == "attention" || op == "quantize" || op == "dequantize" ||
           node.op->As<RescaledProduct>() != nullptr;
  }

  std::unique_ptr<Kernel> Compile(const Node& node, Precision precision) const override {
    const Entry& entry = *FindEntry(node);
    std::unique_ptr<Head> head = library_ ? library_(node, precision) : nullptr;
    if (head == nullptr && (entry.op.ends_with("conv") || entry.op.ends_with("matmul")))
      head = CompileProduct(target_, node);
    if (head == nullptr) head = std::make_unique<SimpleHead>(target_, entry, node);
    return AttachTail(target_, node, std::move(head));
  }

  BoundKernel BindCopy(const Layout& from, const Layout& to) const override {
    return gpu::BindCopy(target_, {from, Operand::Kind::kInput}, {to, Operand::Kind::kOutput});
  }

 private:
  Target target_;
  DeviceInfo info_;
  LibraryCompiler library_;
};

}  // namespace

std::unique_ptr<Device> MakeGpuDevice(const Target& target, DeviceInfo info,
                                      LibraryCompiler library) {
  return std::make_unique<GpuDevice>(target, std::move(info), std::move(library));
}

}  // namespace ridgeline::gpu
