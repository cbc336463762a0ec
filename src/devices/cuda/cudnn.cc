// Two-dimensional convolution by cuDNN.
#include <cudnn.h>

#include <algorithm>

#include "device/open_once.h"
#include "devices/cuda/cuda_device.h"
#include "devices/cuda/libraries.h"
#include "ops/conv.h"

namespace ridgeline {
namespace cuda {
namespace {

constexpr size_t kMostWorkspace = size_t{1} << 30;

struct Cudnn {
  explicit Cudnn(const CudaGpu& gpu) {
    const CudaGpu::Current current(gpu);
    Check(cudnnCreate(&handle));
  }

  void Check(cudnnStatus_t status) const {
    if (status != CUDNN_STATUS_SUCCESS) ThrowUnsupported("cuDNN: {}", cudnnGetErrorString(status));
  }

  template <class T>
  std::shared_ptr<T> Create(cudnnStatus_t (*create)(T**), cudnnStatus_t (*destroy)(T*)) const {
    T* made = nullptr;
    Check(create(&made));
    return {made, destroy};
  }

  SharedLibrary library{fmt::format("libcudnn.so.{}", CUDNN_MAJOR)};
  RIDGELINE_IMPORT(cudnnConvolutionForward);
  RIDGELINE_IMPORT(cudnnCreate);
  RIDGELINE_IMPORT(cudnnCreateConvolutionDescriptor);
  RIDGELINE_IMPORT(cudnnCreateFilterDescriptor);
  RIDGELINE_IMPORT(cudnnCreateTensorDescriptor);
  RIDGELINE_IMPORT(cudnnDestroyConvolutionDescriptor);
  RIDGELINE_IMPORT(cudnnDestroyFilterDescriptor);
  RIDGELINE_IMPORT(cudnnDestroyTensorDescriptor);
  RIDGELINE_IMPORT(cudnnGetConvolutionForwardAlgorithm_v7);
  RIDGELINE_IMPORT(cudnnGetConvolutionForwardWorkspaceSize);
  RIDGELINE_IMPORT(cudnnGetErrorString);
  RIDGELINE_IMPORT(cudnnSetConvolution2dDescriptor);
  RIDGELINE_IMPORT(cudnnSetConvolutionGroupCount);
  RIDGELINE_IMPORT(cudnnSetConvolutionMathType);
  RIDGELINE_IMPORT(cudnnSetFilter4dDescriptor);
  RIDGELINE_IMPORT(cudnnSetStream);
  RIDGELINE_IMPORT(cudnnSetTensor4dDescriptor);
  cudnnHandle_t handle = nullptr;
  std::mutex mutex;  // A handle serves one thread at a time.
};

std::array<int, 4> AsInts(const Shape& shape) {
  if (ElementCount(shape) > INT32_MAX)
    ThrowUnsupported("cuDNN takes no tensor of over 2^31 elements");
  return {static_cast<int>(shape[0]), static_cast<int>(shape[1]), static_cast<int>(shape[2]),
          static_cast<int>(shape[3])};
}

class CudnnHead final : public gpu::Head {
 public:
  // The default arithmetic is TF32. Tensor cores want channels last, and the others first.
  CudnnHead(CudaGpu& gpu, Cudnn& cudnn, const Conv& conv, const Tensor& weights,
            Precision precision)
      : gpu_(gpu),
        cudnn_(cudnn),
        math_(precision == Precision::kTf32  ? CUDNN_DEFAULT_MATH
              : precision == Precision::kF16 ? CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION
                                             : CUDNN_FMA_MATH),
        allows_winograd_(precision != Precision::kPlainSums),
        format_(math_ == CUDNN_FMA_MATH ? CUDNN_TENSOR_NCHW : CUDNN_TENSOR_NHWC),
        order_(OrderWithInnermost(4, math_ == CUDNN_FMA_MATH ? 3 : 1)),
        weights_(
            weights.View(Permute(weights.shape(), order_), Permute(weights.strides(), order_), 0)
                .To(&gpu)),
        filter_(
            cudnn.Create(cudnn.cudnnCreateFilterDescriptor, cudnn.cudnnDestroyFilterDescriptor)),
        conv_(cudnn.Create(cudnn.cudnnCreateConvolutionDescriptor,
                           cudnn.cudnnDestroyConvolutionDescriptor)) {
    const auto [filters, channels, height, width] = AsInts(weights.shape());
    cudnn.Check(cudnn.cudnnSetFilter4dDescriptor(filter_.get(), CUDNN_DATA_FLOAT, format_, filters,
                                                 channels, height, width));
    const auto pair = [](const Shape& sizes) {
      return std::array{static_cast<int>(sizes[0]), static_cast<int>(sizes[1])};
    };
    const auto pads = pair(conv.window.pads_begin);
    const auto strides = pair(conv.window.strides);
    const auto dilations = pair(conv.window.dilations);
    cudnn.Check(cudnn.cudnnSetConvolution2dDescriptor(conv_.get(), pads[0], pads[1], strides[0],
                                                      strides[1], dilations[0], dilations[1],
                                                      CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    cudnn.Check(cudnn.cudnnSetConvolutionGroupCount(conv_.get(), static_cast<int>(conv.groups)));
    cudnn.Check(cudnn.cudnnSetConvolutionMathType(conv_.get(), math_));
  }

  std::string Name() const override { return "cuDNN"; }
  bool Reads(size_t input) const override { return input != 1; }
  bool TakesTail() const override { return false; }
  Axes Order(const BindContext& /*context*/, size_t /*rank*/) const override { return order_; }

  BoundKernel Bind(BindContext& context, const gpu::Sink& sink) const override {
    if (context.Input(0).size() == 0) return gpu::BindZeros({gpu_, 0}, sink);
    const Description x = Describe(context.RequireOrder(0, order_).shape);
    const Description y = Describe(sink.output.layout.shape);
    const auto [chosen, bytes] = Choose(x, y);
    return [this, x, y, algorithm = chosen, output = sink.output,
            workspace = Workspace(context, bytes)](const Invocation& call) {
      const float one = 1;
      const float zero = 0;
      const std::lock_guard lock(cudnn_.mutex);
      const CudaGpu::Current current(gpu_);
      cudnn_.Check(cudnn_.cudnnSetStream(cudnn_.handle, gpu_.Stream()));
      cudnn_.Check(cudnn_.cudnnConvolutionForward(cudnn_.handle, &one, x.get(), call.inputs[0],
                                                  filter_.get(), weights_.raw_data(), conv_.get(),
                                                  algorithm, workspace.In(call), workspace.bytes(),
                                                  &zero, y.get(), output.In(call)));
    };
  }

 private:
  using Description = std::shared_ptr<cudnnTensorStruct>;

  Description Describe(const Shape& shape) const {
    Description tensor =
        cudnn_.Create(cudnn_.cudnnCreateTensorDescriptor, cudnn_.cudnnDestroyTensorDescriptor);
    const auto [batch, channels, height, width] = AsInts(shape);
    cudnn_.Check(cudnn_.cudnnSetTensor4dDescriptor(tensor.get(), format_, CUDNN_DATA_FLOAT, batch,
                                                   channels, height, width));
    return tensor;
  }

  // An FFT would spread one infinite pixel over its whole image.
  bool Allows(cudnnConvolutionFwdAlgo_t algorithm) const {
    return algorithm <= CUDNN_CONVOLUTION_FWD_ALGO_DIRECT ||
           (allows_winograd_ && algorithm >= CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD);
  }

  // The fastest by cuDNN's estimate, and its workspace.
  std::pair<cudnnConvolutionFwdAlgo_t, size_t> Choose(const Description& x,
                                                      const Description& y) const {
    const std::lock_guard lock(cudnn_.mutex);
    const CudaGpu::Current current(gpu_);
    std::array<cudnnConvolutionFwdAlgoPerf_t, CUDNN_CONVOLUTION_FWD_ALGO_COUNT> ranked{};
    int count = 0;
    cudnn_.Check(cudnn_.cudnnGetConvolutionForwardAlgorithm_v7(
        cudnn_.handle, x.get(), filter_.get(), conv_.get(), y.get(), ranked.size(), &count,
        ranked.data()));
    for (const cudnnConvolutionFwdAlgoPerf_t& entry : std::span(ranked).first(count)) {
      size_t bytes = 0;
      if (entry.status == CUDNN_STATUS_SUCCESS && Allows(entry.algo) &&
          cudnn_.cudnnGetConvolutionForwardWorkspaceSize(cudnn_.handle, x.get(), filter_.get(),
                                                         conv_.get(), y.get(), entry.algo,
                                                         &bytes) == CUDNN_STATUS_SUCCESS &&
          bytes <= kMostWorkspace) {
        return {entry.algo, bytes};
      }
    }
    return {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, 0};
  }

  CudaGpu& gpu_;
  Cudnn& cudnn_;
  cudnnMathType_t math_;
  bool allows_winograd_;
  cudnnTensorFormat_t format_;
  Axes order_;
  Tensor weights_;
  std::shared_ptr<cudnnFilterStruct> filter_;
  std::shared_ptr<cudnnConvolutionStruct> conv_;
};

const Conv* SuitableConv(const Node& node) {
  const auto* conv = HeadOf(node).As<Conv>();
  if (conv == nullptr) return nullptr;
  const Fact& weights = node.inputs[1]->fact;
  const Window& window = conv->window;
  const bool suits = weights.type == DataType::kF32 && weights.is_constant() &&
                     weights.constant.size() > 0 && window.rank() == 2 &&
                     window.padding == Window::Padding::kExplicit &&
                     window.pads_begin == window.pads_end;
  return suits ? conv : nullptr;
}

}  // namespace
}  // namespace cuda

std::unique_ptr<Device> MakeCudnnDevice(const DeviceResources& /*resources*/,
                                        DeviceRequest& request) {
  cuda::CudaGpu& gpu = cuda::CudaGpu::Open(request.index);
  cuda::Cudnn& cudnn =
      OpenOnce<cuda::Cudnn>(gpu.Name(), [&] { return std::make_unique<cuda::Cudnn>(gpu); });
  const auto compile = [&gpu, &cudnn, others = cuda::OpenCublas(gpu)](
                           const Node& node, Precision precision) -> std::unique_ptr<gpu::Head> {
    const Conv* conv = cuda::SuitableConv(node);
    if (conv == nullptr) return others(node, precision);
    return std::make_unique<cuda::CudnnHead>(gpu, cudnn, *conv, node.inputs[1]->fact.constant,
                                             precision);
  };
  return cuda::MakeDevice(gpu, request.Name(), " and cuDNN", compile);
}

}  // namespace ridgeline
