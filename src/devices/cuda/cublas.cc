// Matmul by cuBLASLt. Its matrices are column-major, so it computes the transpose: B' times A'.
#include <cublasLt.h>

#include <algorithm>

#include "device/open_once.h"
#include "devices/cuda/libraries.h"
#include "ops/matmul.h"

namespace ridgeline::cuda {
namespace {

constexpr uint64_t kMostWorkspace = uint64_t{32} << 20;  // What NVIDIA advises for Hopper.
constexpr uint32_t kVectorBytes = 16;
constexpr int64_t kMostCalls = 8;  // Beyond that, copying the operands costs less.

struct Cublas {
  explicit Cublas(const CudaGpu& gpu) {
    const CudaGpu::Current current(gpu);
    Check(cublasLtCreate(&handle));
  }

  void Check(cublasStatus_t status) const {
    if (status != CUBLAS_STATUS_SUCCESS)
      ThrowUnsupported("cuBLASLt: {}", cublasLtGetStatusString(status));
  }

  template <class T, class... Parameters, class... Arguments>
  std::shared_ptr<T> Create(cublasStatus_t (*destroy)(T*),
                            cublasStatus_t (*create)(T**, Parameters...),
                            Arguments... arguments) const {
    T* made = nullptr;
    Check(create(&made, arguments...));
    return {made, destroy};
  }

  template <class Setter, class T, class Name, class Value>
  void Set(Setter setter, const std::shared_ptr<T>& object, Name name, Value value) const {
    Check(setter(object.get(), name, &value, sizeof(value)));
  }

  SharedLibrary library{fmt::format("libcublasLt.so.{}", CUBLAS_VER_MAJOR)};
  RIDGELINE_IMPORT(cublasLtCreate);
  RIDGELINE_IMPORT(cublasLtGetStatusString);
  RIDGELINE_IMPORT(cublasLtMatmul);
  RIDGELINE_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  RIDGELINE_IMPORT(cublasLtMatmulDescCreate);
  RIDGELINE_IMPORT(cublasLtMatmulDescDestroy);
  RIDGELINE_IMPORT(cublasLtMatmulDescSetAttribute);
  RIDGELINE_IMPORT(cublasLtMatmulPreferenceCreate);
  RIDGELINE_IMPORT(cublasLtMatmulPreferenceDestroy);
  RIDGELINE_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  RIDGELINE_IMPORT(cublasLtMatrixLayoutCreate);
  RIDGELINE_IMPORT(cublasLtMatrixLayoutDestroy);
  RIDGELINE_IMPORT(cublasLtMatrixLayoutSetAttribute);
  cublasLtHandle_t handle = nullptr;
};

// The stride between the lines along `inner`, if the last two axes are such a matrix.
std::optional<int64_t> LeadingStride(const Layout& layout, size_t inner) {
  const size_t outer = 2 * layout.rank() - 3 - inner;
  if (layout.shape[inner] > 1 && layout.strides[inner] != 1) return std::nullopt;
  if (layout.shape[outer] == 1) return layout.shape[inner];
  return layout.strides[outer] >= layout.shape[inner] ? std::optional(layout.strides[outer])
                                                      : std::nullopt;
}

bool IsReadable(const Layout& layout) {
  return (LeadingStride(layout, layout.rank() - 1) || LeadingStride(layout, layout.rank() - 2)) &&
         std::ranges::min(layout.strides) >= 0;
}

// Over the matrices of A, B and the result. The innermost is cuBLASLt's batch.
LoopNest BatchLoops(const std::array<Layout, 3>& operands) {
  const auto leading = [](const auto& axes) { return Shape(axes.begin(), axes.end() - 2); };
  const Shape batch = leading(operands[2].shape);
  std::vector<Strides> strides;
  strides.reserve(operands.size());
  for (const Layout& layout : operands) {
    strides.push_back(
        BroadcastStrides({layout.type, leading(layout.shape), leading(layout.strides)}, batch));
  }
  return LoopNest::Merge(batch, strides, RowMajorOrder(batch.size()), 1);
}

// A batch that shares its second operand is one tall matrix.
std::array<Layout, 3> Operands(BindContext& context, const Layout& result) {
  const auto dense = [&](size_t input) {
    return context.RequireOrder(input, RowMajorOrder(context.Input(input).rank()));
  };
  const auto readable = [&](size_t input) {
    return IsReadable(context.Input(input)) ? context.Input(input) : dense(input);
  };
  if (context.Input(1).rank() == 2 && result.rank() > 2) {
    const int64_t rows = result.size() / result.shape.back();
    return {Layout::RowMajor(result.type, {rows, dense(0).shape.back()}), readable(1),
            Layout::RowMajor(result.type, {rows, result.shape.back()})};
  }
  const LoopNest loops = BatchLoops({context.Input(0), context.Input(1), result});
  if (ElementCount(loops.sizes) > kMostCalls * loops.sizes.back())
    return {dense(0), dense(1), result};
  return {readable(0), readable(1), result};
}

class Product {
 public:
  Product(CudaGpu& gpu, const Cublas& cublas, cublasComputeType_t arithmetic,
          const std::array<Layout, 3>& operands)
      : gpu_(gpu),
        cublas_(cublas),
        loops_(BatchLoops(operands)),
        operation_(cublas.Create(cublas.cublasLtMatmulDescDestroy, cublas.cublasLtMatmulDescCreate,
                                 arithmetic, CUDA_R_32F)) {
    for (size_t i = 0; i < operands.size(); ++i) Describe(i, operands[i]);
    choices_ = {Choose(sizeof(float)), Choose(kVectorBytes)};
  }

  size_t WorkspaceBytes() const {
    return std::max(choices_[0].workspaceSize, choices_[1].workspaceSize);
  }

  void Run(std::array<const std::byte*, 3> starts, void* workspace) const {
    const CudaGpu::Current current(gpu_);
    const float one = 1;
    const float zero = 0;
    const int64_t batch = loops_.sizes.back();
    for (int64_t first = 0; first < ElementCount(loops_.sizes); first += batch) {
      std::array<const std::byte*, 3> at = starts;
      uintptr_t bits = 0;
      for (size_t i = 0; i < at.size(); ++i) {
        at[i] += sizeof(float) * OffsetOf(first, loops_.sizes, loops_.strides[i]);
        bits |= reinterpret_cast<uintptr_t>(at[i]);
      }
      cublas_.Check(cublas_.cublasLtMatmul(
          cublas_.handle, operation_.get(), &one, at[1], layouts_[1].get(), at[0],
          layouts_[0].get(), &zero, at[2], layouts_[2].get(), const_cast<std::byte*>(at[2]),
          layouts_[2].get(), &choices_[bits % kVectorBytes == 0 ? 1 : 0].algo, workspace,
          WorkspaceBytes(), gpu_.Stream()));
    }
  }

 private:
  void Describe(size_t i, const Layout& layout) {
    const size_t last = layout.rank() - 1;
    const size_t inner = LeadingStride(layout, last) ? last : last - 1;
    layouts_[i] =
        cublas_.Create(cublas_.cublasLtMatrixLayoutDestroy, cublas_.cublasLtMatrixLayoutCreate,
                       CUDA_R_32F, layout.shape[inner], layout.shape[2 * last - 1 - inner],
                       LeadingStride(layout, inner).value());
    cublas_.Set(cublas_.cublasLtMatrixLayoutSetAttribute, layouts_[i],
                CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(loops_.sizes.back()));
    cublas_.Set(cublas_.cublasLtMatrixLayoutSetAttribute, layouts_[i],
                CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, loops_.strides[i].back());
    if (inner == last) return;
    cublas_.Set(cublas_.cublasLtMatmulDescSetAttribute, operation_,
                i == 1 ? CUBLASLT_MATMUL_DESC_TRANSA : CUBLASLT_MATMUL_DESC_TRANSB,
                static_cast<int32_t>(CUBLAS_OP_T));
  }

  // For addresses that are multiples of `alignment`.
  cublasLtMatmulHeuristicResult_t Choose(uint32_t alignment) const {
    const auto wishes = cublas_.Create(cublas_.cublasLtMatmulPreferenceDestroy,
                                       cublas_.cublasLtMatmulPreferenceCreate);
    cublas_.Set(cublas_.cublasLtMatmulPreferenceSetAttribute, wishes,
                CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspace);
    for (const auto name :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      cublas_.Set(cublas_.cublasLtMatmulPreferenceSetAttribute, wishes, name, alignment);
    }
    const CudaGpu::Current current(gpu_);
    cublasLtMatmulHeuristicResult_t choice{};
    int found = 0;
    cublas_.Check(cublas_.cublasLtMatmulAlgoGetHeuristic(
        cublas_.handle, operation_.get(), layouts_[1].get(), layouts_[0].get(), layouts_[2].get(),
        layouts_[2].get(), wishes.get(), 1, &choice, &found));
    if (found == 0) ThrowUnsupported("cuBLASLt has no algorithm for this product");
    return choice;
  }

  CudaGpu& gpu_;
  const Cublas& cublas_;
  LoopNest loops_;
  std::shared_ptr<cublasLtMatmulDescOpaque_t> operation_;
  std::array<std::shared_ptr<cublasLtMatrixLayoutOpaque_t>, 3> layouts_;
  std::array<cublasLtMatmulHeuristicResult_t, 2>
      choices_{};  // For any addresses, and for aligned ones.
};

class CublasHead final : public gpu::Head {
 public:
  CublasHead(CudaGpu& gpu, const Cublas& cublas, Precision precision)
      : gpu_(gpu),
        cublas_(cublas),
        arithmetic_(precision == Precision::kTf32  ? CUBLAS_COMPUTE_32F_FAST_TF32
                    : precision == Precision::kF16 ? CUBLAS_COMPUTE_32F_FAST_16F
                                                   : CUBLAS_COMPUTE_32F) {}

  std::string Name() const override { return "cuBLASLt"; }
  bool TakesTail() const override { return false; }
  Axes Order(const BindContext& /*context*/, size_t rank) const override {
    return RowMajorOrder(rank);
  }

  BoundKernel Bind(BindContext& context, const gpu::Sink& sink) const override {
    if (context.Input(0).size() == 0) return gpu::BindZeros({gpu_, 0}, sink);
    const Product product(gpu_, cublas_, arithmetic_, Operands(context, sink.output.layout));
    return [product, output = sink.output,
            workspace = Workspace(context, product.WorkspaceBytes())](const Invocation& call) {
      product.Run({call.inputs[0], call.inputs[1], output.In(call)}, workspace.In(call));
    };
  }

 private:
  CudaGpu& gpu_;
  const Cublas& cublas_;
  cublasComputeType_t arithmetic_;
};

}  // namespace

gpu::LibraryCompiler OpenCublas(CudaGpu& gpu) {
  const Cublas& cublas =
      OpenOnce<Cublas>(gpu.Name(), [&] { return std::make_unique<Cublas>(gpu); });
  return [&gpu, &cublas](const Node& node, Precision precision) -> std::unique_ptr<gpu::Head> {
    if (HeadOf(node).As<MatMul>() == nullptr || node.inputs[0]->fact.type != DataType::kF32)
      return nullptr;
    return std::make_unique<CublasHead>(gpu, cublas, precision);
  };
}

}  // namespace ridgeline::cuda
