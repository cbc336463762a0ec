#include "devices/cuda/cuda_device.h"

#include "devices/cuda/libraries.h"

namespace ridgeline {

std::unique_ptr<Device> cuda::MakeDevice(CudaGpu& gpu, const std::string& name,
                                         std::string_view others, gpu::LibraryCompiler library) {
  const gpu::GpuTraits& traits = gpu.traits();
  const std::string description =
      fmt::format("{} with cuBLASLt{}; unverified on real hardware", traits.description, others);
  return gpu::MakeGpuDevice({gpu, 0}, {name, description, traits.memory_bytes}, std::move(library));
}

std::unique_ptr<Device> MakeCudaDevice(const DeviceResources& /*resources*/,
                                       DeviceRequest& request) {
  cuda::CudaGpu& gpu = cuda::CudaGpu::Open(request.index);
  return cuda::MakeDevice(gpu, request.Name(), "", cuda::OpenCublas(gpu));
}

}  // namespace ridgeline
