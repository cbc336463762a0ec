#include "devices/cuda/cuda_gpu.h"

#include <algorithm>
#include <list>

#include "device/open_once.h"
#include "devices/cuda/nvrtc_compiler.h"

namespace ridgeline::cuda {
namespace {

// A graph holds its addresses, and a caller who keeps some results gets others.
constexpr size_t kGraphsForABinding = 8;

struct Recorded {
  std::vector<std::byte*> addresses;
  std::shared_ptr<CUgraphExec_st> graph;  // Null if they have come only once.
};

thread_local bool is_capturing = false;  // NOLINT(*-non-const-global-variables)

CUdeviceptr AsPointer(const std::byte* address) { return reinterpret_cast<CUdeviceptr>(address); }

}  // namespace

CudaGpu::Current::Current(const CudaGpu& gpu) {
  gpu.RequireOwnProcess();
  Check(Cu().cuCtxPushCurrent(gpu.context_), "entering the context");
}

CudaGpu& CudaGpu::Open(int index) {
  return OpenOnce<CudaGpu>(std::to_string(index), [&] { return std::make_unique<CudaGpu>(index); });
}

CudaGpu::CudaGpu(int index)
    : Gpu(index == 0 ? "cuda" : fmt::format("cuda:{}", index)), index_(index) {
  Check(Cu().cuInit(0), "starting");
  Check(Cu().cuDeviceGet(&device_, index), "finding the GPU");
  char name[256];
  Check(Cu().cuDeviceGetName(name, sizeof(name), device_), "describing the GPU");
  size_t bytes = 0;
  Check(Cu().cuDeviceTotalMem(&bytes, device_), "describing the GPU");
  architecture_ = 10 * Attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                  Attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  traits_ = {.description = name,
             .compiler = fmt::format("NVRTC {} sm_{}", NvrtcVersion(), architecture_),
             .memory_bytes = static_cast<int64_t>(bytes),
             .largest_block = static_cast<int64_t>(bytes),
             .local_bytes = Attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
             .most_threads = Attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
             .compute_units = Attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
             .has_doubles = true};
  Check(Cu().cuDevicePrimaryCtxRetain(&context_, device_), "opening the GPU");
  const Current current(*this);
  for (CUstream* stream : {&stream_, &capture_stream_}) {
    Check(Cu().cuStreamCreate(stream, CU_STREAM_NON_BLOCKING), "making a stream");
  }
}

int CudaGpu::Attribute(CUdevice_attribute attribute) const {
  int value = 0;
  Check(Cu().cuDeviceGetAttribute(&value, attribute, device_), "describing the GPU");
  return value;
}

void CudaGpu::Release(FunctionRef<void()> release) const noexcept {
  if (!IsOwnProcess() || Cu().cuCtxPushCurrent(context_) != CUDA_SUCCESS) return;
  release();
  CUcontext popped = nullptr;
  Cu().cuCtxPopCurrent(&popped);
}

CUstream CudaGpu::Stream() const { return is_capturing ? capture_stream_ : stream_; }

void CudaGpu::Synchronize() {
  const Current current(*this);
  Check(Cu().cuStreamSynchronize(stream_), "waiting for the GPU");
}

DlpackPlace CudaGpu::Export(const std::byte* address) {
  Synchronize();
  return {DlpackPlace::kCuda, index_, const_cast<std::byte*>(address)};
}

// Waiting for the whole context is an error while one of its streams is being captured.
std::byte* CudaGpu::Import(const DlpackPlace& place) {
  const std::lock_guard lock(graphs_mutex_);
  const Current current(*this);
  Check(Cu().cuCtxSynchronize(), "waiting for a tensor");
  return static_cast<std::byte*>(place.data) + place.byte_offset;
}

std::shared_ptr<CUgraphExec_st> CudaGpu::Capture(FunctionRef<void()> enqueue) {
  Check(Cu().cuStreamBeginCapture(capture_stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL),
        "starting a graph");
  std::exception_ptr failure;
  is_capturing = true;
  try {
    enqueue();
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  is_capturing = false;
  CUgraph graph = nullptr;
  const CUresult ended = Cu().cuStreamEndCapture(capture_stream_, &graph);
  const std::unique_ptr<CUgraph_st, decltype(&cuGraphDestroy)> owner(graph, Cu().cuGraphDestroy);
  if (failure) std::rethrow_exception(failure);
  Check(ended, "ending a graph");
  CUgraphExec runnable = nullptr;
  Check(Cu().cuGraphInstantiateWithFlags(&runnable, graph, 0), "preparing a graph");
  return {runnable, [this](CUgraphExec done) { Release([&] { Cu().cuGraphExecDestroy(done); }); }};
}

// The first run is not captured, since a library may load code or allocate then.
void CudaGpu::Replay(std::shared_ptr<void>& recording, std::span<std::byte* const> addresses,
                     FunctionRef<void()> enqueue) {
  const Current current(*this);
  const std::lock_guard lock(graphs_mutex_);
  if (recording == nullptr) recording = std::make_shared<std::list<Recorded>>();
  auto& recent = *static_cast<std::list<Recorded>*>(recording.get());
  const auto found = std::ranges::find_if(recent, [&](const Recorded& known) {
    return std::ranges::equal(known.addresses, addresses);
  });
  if (found == recent.end()) {
    if (recent.size() == kGraphsForABinding) recent.pop_back();
    recent.push_front({{addresses.begin(), addresses.end()}});
    return enqueue();
  }
  recent.splice(recent.begin(), recent, found);
  try {
    if (found->graph == nullptr) found->graph = Capture(enqueue);
  } catch (const Error&) {
    return enqueue();  // Another library's wait for the whole context spoils a capture.
  }
  Check(Cu().cuGraphLaunch(found->graph.get(), stream_), "starting a graph");
}

void CudaGpu::Launch(gpu::Program program, const gpu::Grid& grid,
                     std::span<const std::byte* const> buffers,
                     std::span<const std::byte> numbers) {
  void* arguments[gpu::kMaxBuffers + 1];
  for (size_t i = 0; i < buffers.size(); ++i)
    arguments[i] = const_cast<const std::byte**>(&buffers[i]);
  arguments[buffers.size()] = const_cast<std::byte*>(numbers.data());
  const Current current(*this);
  Check(Cu().cuLaunchKernel(static_cast<CUfunction>(program), grid.groups, 1, 1, grid.threads, 1, 1,
                            0, Stream(), arguments, nullptr),
        "starting a kernel");
}

int64_t CudaGpu::WavefrontOf(gpu::Program /*program*/) {
  return Attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE);
}

std::byte* CudaGpu::Reserve(size_t bytes) {
  const Current current(*this);
  CUdeviceptr block = 0;
  const CUresult status = Cu().cuMemAlloc(&block, bytes);
  if (status == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
  Check(status, "allocating");
  return reinterpret_cast<std::byte*>(block);  // NOLINT(performance-no-int-to-ptr)
}

// cuMemFree does not promise to wait for the work that uses the block.
void CudaGpu::Free(std::byte* block) noexcept {
  Release([&] {
    Cu().cuStreamSynchronize(stream_);
    Cu().cuMemFree(AsPointer(block));
  });
}

std::string CudaGpu::Build(const std::string& source) {
  return CompileCubin(source, architecture_);
}

gpu::Program CudaGpu::Load(const std::string& binary) {
  const Current current(*this);
  CUmodule module = nullptr;
  Check(Cu().cuModuleLoadData(&module, binary.data()), "loading a kernel");
  CUfunction function = nullptr;
  Check(Cu().cuModuleGetFunction(&function, module, "run"), "loading a kernel");
  return function;
}

std::byte* CudaGpu::AllocatePinned(size_t bytes) {
  const Current current(*this);
  void* memory = nullptr;
  Check(Cu().cuMemHostAlloc(&memory, bytes, 0), "pinning memory");
  return static_cast<std::byte*>(memory);
}

void CudaGpu::QueueUpload(const std::byte* pinned, std::byte* device, size_t bytes) {
  const Current current(*this);
  Check(Cu().cuMemcpyHtoDAsync(AsPointer(device), pinned, bytes, stream_), "copying to the GPU");
}

void CudaGpu::QueueDownload(const std::byte* device, std::byte* pinned, size_t bytes) {
  const Current current(*this);
  Check(Cu().cuMemcpyDtoHAsync(pinned, AsPointer(device), bytes, stream_), "copying from the GPU");
}

gpu::Event CudaGpu::Record() {
  const Current current(*this);
  CUevent event = nullptr;
  Check(Cu().cuEventCreate(&event, CU_EVENT_DEFAULT), "making an event");
  std::unique_ptr<CUevent_st, decltype(&cuEventDestroy)> owner(event, Cu().cuEventDestroy);
  Check(Cu().cuEventRecord(event, stream_), "marking the stream");
  return owner.release();
}

void CudaGpu::Wait(gpu::Event event) {
  const Current current(*this);
  Check(Cu().cuEventSynchronize(static_cast<CUevent>(event)), "waiting for the GPU");
}

double CudaGpu::SecondsBetween(gpu::Event first, gpu::Event second) {
  const Current current(*this);
  float milliseconds = 0;
  Check(Cu().cuEventElapsedTime(&milliseconds, static_cast<CUevent>(first),
                                static_cast<CUevent>(second)),
        "reading the GPU's clock");
  return 1e-3 * milliseconds;
}

void CudaGpu::Destroy(gpu::Event event) noexcept {
  Release([&] { Cu().cuEventDestroy(static_cast<CUevent>(event)); });
}

}  // namespace ridgeline::cuda
