#include "devices/cpu/cpu_device.h"

#include <algorithm>
#include <string>

#include "base/check.h"
#include "base/processor.h"
#include "base/type_dispatch.h"
#include "devices/cpu/kernels.h"
#include "devices/cpu/simd/fixed_point.h"
#include "ops/algebra.h"
#include "ops/attention.h"
#include "ops/block_function.h"
#include "ops/block_matmul.h"
#include "ops/elementwise.h"
#include "ops/gather_at.h"
#include "ops/integer_product.h"
#include "ops/resize.h"
#include "ops/with_tail.h"

namespace ridgeline {
namespace cpu {
namespace {

constexpr size_t kBytesBeyondCaches = size_t{32} << 20;

// Each of these says what a kernel lacks for this node, or gives null.

const char* NoLimit(const Node& /*node*/) { return nullptr; }

const char* ExpressionLimit(const Expression& expression, size_t inputs) {
  const bool fits = inputs <= BlockProgram::kMaxInputs &&
                    expression.instructions().size() <= BlockProgram::kMaxInstructions;
  return fits ? nullptr : "the elementwise expression is too large";
}

const char* ElementwiseLimit(const Node& node) {
  return ExpressionLimit(node.op->As<Elementwise>()->expression, node.inputs.size());
}

const char* TailLimit(const Node& node) {
  const auto* op = node.op->As<WithTail>();
  return op != nullptr ? ExpressionLimit(op->tail, node.inputs.size() - op->head_inputs + 1)
                       : nullptr;
}

const char* AlgebraLimit(const Node& node) {
  const Algebra::Kind kind = node.op->As<Algebra>()->kind;
  if (kind == Algebra::Kind::kDivide || kind == Algebra::Kind::kExp)
    return "it lacks this function";
  return FloatTypes::Contains(node.inputs[0]->fact.type) ? nullptr : "it takes only floats";
}

const char* AttentionLimit(const Node& node) {
  return ExpressionLimit(node.op->As<Attention>()->score, node.inputs.size());
}

const char* GatherAtLimit(const Node& node) {
  const bool elements = node.op->As<GatherAt>()->addressing.kind == Addressing::Kind::kElements;
  return elements ? nullptr : "it does not gather by tuples";
}

const char* MatMulLimit(const Node& node) {
  const DataType type = node.inputs[0]->fact.type;
  if (type == DataType::kF32) return TailLimit(node);
  if (SizeOf(type) < 4) return "it multiplies only elements of 4 or 8 bytes";
  return node.op->As<WithTail>() == nullptr ? nullptr : "only float32 products take a tail";
}

const char* BlockMatMulLimit(const Node& node) {
  const BlockMatMul& op = *HeadOf(node).As<BlockMatMul>();
  for (size_t input = 1; input < BlockMatMul::kInputCount; ++input) {
    if (!node.inputs[input]->fact.is_constant()) return "the weights are not constant";
  }
  return op.depth * op.bits % 32 == 0 ? TailLimit(node) : "the depth does not fill whole words";
}

// Weights less their zero points must fit int16.
const char* IntegerProductLimit(const Node& node) {
  const Fact& zeros = node.inputs[IntegerProduct::kWeightZero]->fact;
  if (SizeOf(zeros.type) == 1) return TailLimit(node);
  const double middle = zeros.type == DataType::kU16 ? 32768 : 0;
  const bool centered =
      zeros.is_constant() &&
      std::ranges::all_of(Converted(zeros.constant, DataType::kF64).ToVector<double>(),
                          [&](double zero) { return zero == middle; });
  return centered ? TailLimit(node) : "16-bit weights must be centred on their zero point";
}

const char* ConstantParametersLimit(const Node& node) {
  return node.inputs[1]->fact.is_constant() ? nullptr : "input 1 is not constant";
}

const char* QuantizeLimit(const Node& node) {
  const auto is_scalar = [](const Value* input) { return input->fact.KnownShape() == Shape(); };
  return is_scalar(node.inputs[1]) && is_scalar(node.inputs[2]) ? nullptr : "it takes one scale";
}

const char* ResizeLimit(const Node& node) {
  const Resize& op = *node.op->As<Resize>();
  const bool copies =
      op.mode == Resize::Mode::kNearest && op.coordinates != Resize::Coordinates::kCrop;
  return copies || node.inputs[0]->fact.type == DataType::kF32 ? nullptr
                                                               : "it interpolates only float32";
}

// Every instruction set has the same reductions.
const char* ReduceLimit(const Node& node) {
  return CanReduce(SelectSimd(), node) ? nullptr : "it lacks this reduction for this type";
}

template <auto kCompileHead>
std::unique_ptr<Kernel> CompileWithTail(const Machine& machine, const Node& node) {
  return AttachTail(machine, node, kCompileHead(machine, node));
}

struct Entry {
  enum class Types : uint8_t { kAny, kFloat32 };

  std::string_view op;
  Types types;
  const char* (*limit)(const Node& node);
  std::unique_ptr<Kernel> (*compile)(const Machine& machine, const Node& node);
};

const Entry* FindEntry(const Node& node) {
  using enum Entry::Types;
  static constexpr Entry kEntries[] = {
      {"algebra", kAny, AlgebraLimit, CompileAlgebra},
      {"argmax", kAny, ReduceLimit, CompileArgExtreme},
      {"argmin", kAny, ReduceLimit, CompileArgExtreme},
      {"attention", kFloat32, AttentionLimit, CompileAttention},
      {"block_matmul", kFloat32, BlockMatMulLimit, CompileWithTail<CompileBlockMatMul>},
      {"cache_write", kAny, NoLimit, CompileCacheWrite},
      {"concat", kAny, NoLimit, CompileConcat},
      {"conv", kFloat32, TailLimit, CompileWithTail<CompileConv>},
      {"count_ngrams", kAny, NoLimit, CompileSlicedPlain},
      {"elementwise", kAny, ElementwiseLimit, CompileElementwise},
      {"fourier", kAny, NoLimit, CompileFourier},
      {"gather", kAny, NoLimit, CompileGather},
      {"gather_at", kAny, GatherAtLimit, CompileGatherElements},
      {"integer_conv", kAny, IntegerProductLimit, CompileWithTail<CompileIntegerProduct>},
      {"integer_matmul", kAny, IntegerProductLimit, CompileWithTail<CompileIntegerProduct>},
      {"integer_norm", kAny, NoLimit, CompileIntegerNorm},
      {"integer_softmax", kAny, NoLimit, CompileIntegerSoftmax},
      {"log_softmax", kFloat32, NoLimit, CompileLogSoftmax},
      {"lookup", kAny, ConstantParametersLimit, CompileLookup},
      {"matmul", kAny, MatMulLimit, CompileWithTail<CompileMatMul>},
      {"norm", kFloat32, TailLimit, CompileWithTail<CompileNorm>},
      {"pad", kAny, NoLimit, CompilePad},
      {"pool", kAny, NoLimit, CompilePool},
      {"quantize", kFloat32, QuantizeLimit, CompileQuantize},
      {"random", kAny, NoLimit, CompileRandom},
      {"recurrence", kFloat32, NoLimit, CompileRecurrence},
      {"reduce", kAny, ReduceLimit, CompileReduce},
      {"region_pool", kAny, NoLimit, CompileSlicedPlain},
      {"rescale", kAny, ConstantParametersLimit, CompileRescale},
      {"resize", kAny, ResizeLimit, CompileResize},
      {"sample", kAny, NoLimit, CompileSlicedPlain},
      {"softmax", kFloat32, NoLimit, CompileSoftmax},
      {"top_k", kAny, NoLimit, CompileSlicedPlain},
      {"transposed_conv", kFloat32, TailLimit, CompileWithTail<CompileTransposedConv>},
  };
  constexpr auto kIsBuilt = [](const Entry& entry) { return HasKernel(entry.op); };
  const auto& entries = kKeptRows<kEntries, kIsBuilt>;
  const auto* entry = std::ranges::find(entries, node.op->Name(), &Entry::op);
  return entry != entries.end() ? entry : nullptr;
}

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(const DeviceResources& resources)
      : machine_{SelectSimd(),
                 resources.threads,
                 resources.weights,
                 SecondCacheBytes(),
                 HasSpeedup("paired_products") && AddsBesideMultiplying(),
                 nullptr,
                 recomputed_},
        plain_machine_(machine_),
        fixed_machine_(machine_) {
    plain_machine_.uses_winograd = false;
    const Simd& simd = machine_.simd;
    RequireBuilt(BuildPart::kSimd, simd.name);
    if (simd.fixed_count > 0) fixed_machine_.fixed = &simd.fixed[simd.fixed_count - 1];
  }

  DeviceInfo Describe() const override {
    return {"cpu", fmt::format("tuned kernels for this processor ({})", machine_.simd.name)};
  }

  std::optional<std::string> Decline(const Node& node) const override {
    const Entry* entry = FindEntry(node);
    if (entry == nullptr) return fmt::format("it has no kernel for {}", node.op->Name());
    const DataType type = node.inputs[0]->fact.type;
    if (entry->types == Entry::Types::kFloat32 && type != DataType::kF32) {
      return fmt::format("it has no {} kernel for {}", NameOf(type), entry->op);
    }
    if (const char* limit = entry->limit(node)) return limit;
    return std::nullopt;
  }

  std::unique_ptr<Kernel> Compile(const Node& node, Precision precision) const override {
    if (precision == Precision::kPlainSums) return FindEntry(node)->compile(plain_machine_, node);
    return FindEntry(node)->compile(precision == Precision::kI16 ? fixed_machine_ : machine_, node);
  }

  BoundKernel BindCopy(const Layout& from, const Layout& to) const override {
    const Axes order = MemoryOrder(to);
    if (to.bytes() >= kBytesBeyondCaches && IsDenseIn(from, order) && IsDenseIn(to, order)) {
      return [this, bytes = static_cast<int64_t>(to.bytes())](const Invocation& invocation) {
        machine_.ForRanges(bytes, 1, [&](int64_t begin, int64_t end, int /*thread*/) {
          machine_.simd.stream(invocation.inputs[0] + begin, invocation.outputs[0] + begin,
                               end - begin);
        });
      };
    }
    return [this,
            copy = StridedCopy(from, to, machine_.simd.transpose)](const Invocation& invocation) {
      machine_.Copy(copy, invocation.inputs[0], invocation.outputs[0]);
    };
  }

 private:
  std::atomic<int64_t> recomputed_ = 0;
  Machine machine_;
  Machine plain_machine_;
  Machine fixed_machine_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Device> MakeCpuDevice(const DeviceResources& resources) {
  return std::make_unique<cpu::CpuDevice>(resources);
}

}  // namespace ridgeline
