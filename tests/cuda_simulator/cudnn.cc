// cuDNN's forward convolution in two dimensions.
#include <cudnn.h>

#include <array>
#include <cstring>

#include "simulator.h"

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's interface.
struct cudnnContext {
  cudaStream_t stream = nullptr;
};

struct cudnnTensorStruct {
  cudnnTensorFormat_t format;
  int n, c, h, w;

  size_t Bytes() const { return sizeof(float) * n * c * h * w; }
  size_t At(size_t image, size_t channel, size_t y, size_t x) const {
    return format == CUDNN_TENSOR_NCHW ? ((image * c + channel) * h + y) * w + x
                                       : ((image * h + y) * w + x) * c + channel;
  }
};

struct cudnnFilterStruct : cudnnTensorStruct {};

struct cudnnConvolutionStruct {
  std::array<int, 2> pads, strides, dilations;
  int groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;  // It allows TF32.
};

namespace simulator {
namespace {

constexpr size_t kWorkspaceBytes = 1000;

template <class T>
cudnnStatus_t Create(T** made) {
  *made = new T{};
  return CUDNN_STATUS_SUCCESS;
}

template <class T>
cudnnStatus_t Destroy(T* done) {
  delete done;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t Set(cudnnTensorStruct& tensor, cudnnDataType_t type, cudnnTensorStruct value) {
  Require(type == CUDNN_DATA_FLOAT && value.n > 0 && value.c > 0 && value.h > 0 && value.w > 0,
          "a tensor's description is invalid");
  tensor = value;
  return CUDNN_STATUS_SUCCESS;
}

struct Convolution {
  cudnnTensorStruct x, w, y;
  cudnnConvolutionStruct how;

  int OutputSize(int axis, int input, int taps) const {
    return 1 +
           (input + 2 * how.pads[axis] - (taps - 1) * how.dilations[axis] - 1) / how.strides[axis];
  }

  bool IsConsistent() const {
    return x.format == w.format && x.format == y.format && x.n == y.n && x.c == w.c * how.groups &&
           y.c == w.n && y.h == OutputSize(0, x.h, w.h) && y.w == OutputSize(1, x.w, w.w);
  }

  float Sum(const float* input, const float* weights, int image, int filter, int row,
            int column) const {
    float sum = 0;
    for (int i = 0; i < w.c * w.h * w.w; ++i) {
      const int channel = i / (w.h * w.w), tap_y = i / w.w % w.h, tap_x = i % w.w;
      const int at_y = row * how.strides[0] + tap_y * how.dilations[0] - how.pads[0];
      const int at_x = column * how.strides[1] + tap_x * how.dilations[1] - how.pads[1];
      if (at_y < 0 || at_y >= x.h || at_x < 0 || at_x >= x.w) continue;
      const float a = input[x.At(image, filter / (w.n / how.groups) * w.c + channel, at_y, at_x)];
      const float b = weights[w.At(filter, channel, tap_y, tap_x)];
      sum += how.math == CUDNN_FMA_MATH ? a * b : TenBits(a) * TenBits(b);
    }
    return sum;
  }

  void Run(const void* input, const void* weights, void* output) const {
    const auto* from = static_cast<float*>(OnHost(input, x.Bytes()));
    const auto* taps = static_cast<float*>(OnHost(weights, w.Bytes()));
    auto* to = static_cast<float*>(OnHost(output, y.Bytes()));
    for (int i = 0; i < y.n * y.c * y.h * y.w; ++i) {
      const int image = i / (y.c * y.h * y.w), filter = i / (y.h * y.w) % y.c;
      const int row = i / y.w % y.h, column = i % y.w;
      to[y.At(image, filter, row, column)] = Sum(from, taps, image, filter, row, column);
    }
  }
};

}  // namespace

extern "C" {

cudnnStatus_t cudnnCreate(cudnnHandle_t* made) {
  RequireContext();
  return Create(made);
}

const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "simulated"; }

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* made) { return Create(made); }
cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t* made) { return Create(made); }
cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t* made) {
  return Create(made);
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t done) { return Destroy(done); }
cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t done) { return Destroy(done); }
cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t done) {
  return Destroy(done);
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w) {
  return Set(*tensor, type, {format, n, c, h, w});
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w) {
  return Set(*filter, type, {format, k, c, h, w});
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t how, int pad_y,
                                              int pad_x, int stride_y, int stride_x, int dilation_y,
                                              int dilation_x, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t type) {
  Require(mode == CUDNN_CROSS_CORRELATION && type == CUDNN_DATA_FLOAT && pad_y >= 0 && pad_x >= 0,
          "a convolution's description is invalid");
  how->pads = {pad_y, pad_x};
  how->strides = {stride_y, stride_x};
  how->dilations = {dilation_y, dilation_x};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t how, int groups) {
  how->groups = groups;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t how, cudnnMathType_t math) {
  how->math = math;
  return CUDNN_STATUS_SUCCESS;
}

// The first choices are one that must not be used, and one that cannot be.
cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t /*x*/, cudnnFilterDescriptor_t /*w*/,
    cudnnConvolutionDescriptor_t /*how*/, cudnnTensorDescriptor_t /*y*/, int wanted, int* found,
    cudnnConvolutionFwdAlgoPerf_t* ranked) {
  RequireContext();
  Require(wanted >= (*found = 3), "too few algorithms are asked for");
  ranked[0] = {CUDNN_CONVOLUTION_FWD_ALGO_FFT, CUDNN_STATUS_SUCCESS};
  ranked[1] = {CUDNN_CONVOLUTION_FWD_ALGO_DIRECT, CUDNN_STATUS_NOT_SUPPORTED};
  ranked[2] = {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, CUDNN_STATUS_SUCCESS};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t /*handle*/, cudnnTensorDescriptor_t /*x*/, cudnnFilterDescriptor_t /*w*/,
    cudnnConvolutionDescriptor_t /*how*/, cudnnTensorDescriptor_t /*y*/,
    cudnnConvolutionFwdAlgo_t /*algorithm*/, size_t* bytes) {
  *bytes = kWorkspaceBytes;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha,
                                      cudnnTensorDescriptor_t x, const void* input,
                                      cudnnFilterDescriptor_t w, const void* weights,
                                      cudnnConvolutionDescriptor_t how,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* workspace,
                                      size_t workspace_bytes, const void* beta,
                                      cudnnTensorDescriptor_t y, void* output) {
  Count("convolution");
  const Convolution convolution{*x, *w, *y, *how};
  Require(convolution.IsConsistent(), "the tensors do not fit each other");
  Require(*static_cast<const float*>(alpha) == 1 && *static_cast<const float*>(beta) == 0 &&
              algorithm == CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM &&
              workspace_bytes >= kWorkspaceBytes,
          "the algorithm, its factors or its workspace is wrong");
  Enqueue(handle->stream, [=] {
    std::memset(OnHost(workspace, workspace_bytes), 0xff, workspace_bytes);
    convolution.Run(input, weights, output);
  });
  return CUDNN_STATUS_SUCCESS;
}

}  // extern "C"
}  // namespace simulator
// NOLINTEND(readability-identifier-naming)
