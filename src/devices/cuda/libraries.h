// The kernels that NVIDIA's libraries supply. Each of these throws an UnsupportedError if its
// library is missing.
#pragma once

#include <cstddef>

#include "devices/cuda/cuda_gpu.h"
#include "devices/gpu/gpu_device.h"

namespace ridgeline::cuda {

// For float32 matmuls.
gpu::LibraryCompiler OpenCublas(CudaGpu& gpu);

// `others` names the libraries besides cuBLASLt, for people.
std::unique_ptr<Device> MakeDevice(CudaGpu& gpu, const std::string& name, std::string_view others,
                                   gpu::LibraryCompiler library);

// A library's scratch memory, aligned as strictly as any of them asks.
class Workspace {
 public:
  Workspace(BindContext& context, size_t bytes)
      : bytes_(bytes), offset_(context.ReserveScratch(bytes + kAlignment)) {}

  size_t bytes() const { return bytes_; }
  void* In(const Invocation& invocation) const {
    std::byte* start = invocation.scratch + offset_;
    return start + -reinterpret_cast<uintptr_t>(start) % kAlignment;
  }

 private:
  static constexpr size_t kAlignment = 256;

  size_t bytes_;
  size_t offset_;
};

}  // namespace ridgeline::cuda
