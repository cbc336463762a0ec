// One stream in a GPU's primary context, which PyTorch and CUDA's libraries use too.
#pragma once

#include "devices/cuda/driver.h"
#include "devices/gpu/gpu.h"

namespace ridgeline::cuda {

class CudaGpu final : public gpu::Gpu {
 public:
  // Makes the GPU's context the thread's, and then puts back the caller's.
  class Current {
   public:
    explicit Current(const CudaGpu& gpu);
    ~Current() { Cu().cuCtxPopCurrent(&popped_); }

   private:
    CUcontext popped_ = nullptr;
  };

  static CudaGpu& Open(int index);
  explicit CudaGpu(int index);

  // Where this thread's work goes: to the queue, or to a graph that it is capturing.
  CUstream Stream() const;

  void Synchronize() override;
  DlpackPlace Export(const std::byte* address) override;
  std::byte* Import(const DlpackPlace& place) override;
  // Makes a graph of the second run on the same addresses, and launches that from then on.
  void Replay(std::shared_ptr<void>& recording, std::span<std::byte* const> addresses,
              FunctionRef<void()> enqueue) override;
  void Launch(gpu::Program program, const gpu::Grid& grid,
              std::span<const std::byte* const> buffers,
              std::span<const std::byte> numbers) override;
  int64_t WavefrontOf(gpu::Program program) override;

 private:
  std::byte* Reserve(size_t bytes) override;
  void Free(std::byte* block) noexcept override;
  std::string Build(const std::string& source) override;
  gpu::Program Load(const std::string& binary) override;
  std::byte* AllocatePinned(size_t bytes) override;
  void QueueUpload(const std::byte* pinned, std::byte* device, size_t bytes) override;
  void QueueDownload(const std::byte* device, std::byte* pinned, size_t bytes) override;
  gpu::Event Record() override;
  void Wait(gpu::Event event) override;
  double SecondsBetween(gpu::Event first, gpu::Event second) override;
  void Destroy(gpu::Event event) noexcept override;

  int Attribute(CUdevice_attribute attribute) const;
  std::shared_ptr<CUgraphExec_st> Capture(FunctionRef<void()> enqueue);
  // For destructors, which cannot throw. After a fork it does nothing.
  void Release(FunctionRef<void()> release) const noexcept;

  int index_;
  int architecture_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
  CUstream stream_ = nullptr;
  CUstream capture_stream_ = nullptr;
  std::mutex graphs_mutex_;  // Guards that stream, and every recording.
};

}  // namespace ridgeline::cuda
