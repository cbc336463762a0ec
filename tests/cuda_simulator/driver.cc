// The context, memory, streams, events and graphs.
#include <sys/mman.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "simulator.h"

// NOLINTBEGIN(readability-identifier-naming, performance-no-int-to-ptr): NVIDIA's interface.
struct CUctx_st {};

struct CUgraph_st {
  std::vector<simulator::Work> work;
};

struct CUgraphExec_st {
  std::shared_ptr<std::vector<simulator::Work>> work;
};

struct CUstream_st {
  std::deque<simulator::Work> waiting;
  std::unique_ptr<CUgraph_st> capture;
};

struct CUevent_st {
  CUstream stream = nullptr;
  std::shared_ptr<double> seconds;  // Negative until the stream gets there.
};

namespace simulator {
namespace {

constexpr uintptr_t kTag = uintptr_t{1} << 62;  // No host address has it.
constexpr size_t kMemory = size_t{1} << 31;
constexpr size_t kPage = 4096;
constexpr size_t kAlignment = 256;

using Blocks = std::map<uintptr_t, size_t, std::greater<>>;

struct State {
  std::recursive_mutex mutex;
  CUctx_st context;
  Blocks device;
  Blocks pinned;
  size_t used = 0;
  std::vector<CUstream> streams;
  std::map<std::string, int> counts;
};

State& state = *new State;
thread_local int context_depth = 0;
thread_local bool is_capturing = false;

[[gnu::destructor]] void WriteCounts() {
  std::ofstream file(std::getenv("SIMULATOR_COUNTS"), std::ios::app);
  for (const auto& [what, count] : state.counts) file << what << ' ' << count << '\n';
}

bool Holds(const Blocks& blocks, uintptr_t address, size_t bytes) {
  const auto block = blocks.lower_bound(address);
  return block != blocks.end() && address + bytes <= block->first + block->second;
}

size_t RoundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

// For the calls that a capturing thread must not make.
std::unique_lock<std::recursive_mutex> EnterOutsideCapture() {
  RequireContext();
  Require(!is_capturing, "this call is illegal during a capture");
  return std::unique_lock(state.mutex);
}

void Step(CUstream stream) {
  const Work work = std::move(stream->waiting.front());
  stream->waiting.pop_front();
  work();
}

void Drain(CUstream stream) {
  Require(stream->capture == nullptr, "a capturing stream cannot be waited for");
  while (!stream->waiting.empty()) Step(stream);
}

void RequirePinned(const void* host, size_t bytes) {
  const std::lock_guard lock(state.mutex);
  Require(Holds(state.pinned, reinterpret_cast<uintptr_t>(host), bytes),
          "a copy is asynchronous only with pinned memory");
}

}  // namespace

void Require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "CUDA simulator: %s\n", rule);
  std::abort();
}

void RequireContext() { Require(context_depth > 0, "the thread has no current context"); }

void Count(const std::string& what) {
  const std::lock_guard lock(state.mutex);
  ++state.counts[what];
}

void Enqueue(CUstream stream, Work work) {
  RequireContext();
  const std::lock_guard lock(state.mutex);
  Require(stream != nullptr, "the default stream is not ordered with non-blocking ones");
  Require(is_capturing == (stream->capture != nullptr), "work went past its capture");
  if (is_capturing) return stream->capture->work.push_back(std::move(work));
  stream->waiting.push_back(std::move(work));
}

void* OnHost(const void* device, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(device);
  const std::lock_guard lock(state.mutex);
  Require(bytes == 0 || Holds(state.device, address, bytes), "the address is in no live block");
  return reinterpret_cast<void*>(address ^ kTag);  // That of the host becomes invalid.
}

int Architecture() { return std::stoi(std::getenv("SIMULATOR_ARCHITECTURE")); }

extern "C" {

CUresult cuInit(unsigned flags) { return flags == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }

// NVRTC looks here for the driver's cache.
CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*id*/) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuGetErrorString(CUresult /*error*/, const char** text) {
  *text = "simulated";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice /*device*/) {
  std::snprintf(name, size, "Simulated GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  *bytes = kMemory;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  const std::map<CUdevice_attribute, int> values = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, Architecture() / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, Architecture() % 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 2},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32}};
  *value = values.at(attribute);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  *context = &state.context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  Require(context == &state.context && ++context_depth < 8, "contexts are pushed and not popped");
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  RequireContext();
  --context_depth;
  *context = &state.context;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  const auto lock = EnterOutsideCapture();
  for (CUstream stream : state.streams) Drain(stream);
  return CUDA_SUCCESS;
}

// A block ends at a page that cannot be touched.
CUresult cuMemAlloc(CUdeviceptr* block, size_t bytes) {
  const auto lock = EnterOutsideCapture();
  Require(bytes > 0, "a block cannot be empty");
  if (state.used + bytes > kMemory) return CUDA_ERROR_OUT_OF_MEMORY;
  const size_t length = RoundUp(bytes, kPage);
  auto* pages =
      static_cast<char*>(mmap(nullptr, length + kPage, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0));
  mprotect(pages, length, PROT_READ | PROT_WRITE);
  std::memset(pages, 0xff, length);
  *block = reinterpret_cast<uintptr_t>(pages + length - RoundUp(bytes, kAlignment)) | kTag;
  state.used += state.device[*block] = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr block) {
  const auto lock = EnterOutsideCapture();
  const size_t bytes = state.device.at(block);
  munmap(reinterpret_cast<void*>((block ^ kTag) / kPage * kPage), RoundUp(bytes, kPage) + kPage);
  state.device.erase(block);
  state.used -= bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  const auto lock = EnterOutsideCapture();
  *memory = std::malloc(bytes);
  state.pinned[reinterpret_cast<uintptr_t>(*memory)] = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr device, const void* host, size_t bytes, CUstream stream) {
  RequirePinned(host, bytes);
  Enqueue(stream,
          [=] { std::memcpy(OnHost(reinterpret_cast<void*>(device), bytes), host, bytes); });
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void* host, CUdeviceptr device, size_t bytes, CUstream stream) {
  RequirePinned(host, bytes);
  Enqueue(stream,
          [=] { std::memcpy(host, OnHost(reinterpret_cast<void*>(device), bytes), bytes); });
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  const auto lock = EnterOutsideCapture();
  *stream = state.streams.emplace_back(new CUstream_st);
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  const auto lock = EnterOutsideCapture();
  Drain(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  const auto lock = EnterOutsideCapture();
  Require(stream->capture == nullptr, "the stream is capturing already");
  stream->capture = std::make_unique<CUgraph_st>();
  is_capturing = true;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const std::lock_guard lock(state.mutex);
  Require(std::exchange(is_capturing, false), "a capture must end on the thread that began it");
  *graph = stream->capture.release();
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* runnable, CUgraph graph,
                                     unsigned long long /*flags*/) {
  RequireContext();
  *runnable = new CUgraphExec_st{std::make_shared<std::vector<Work>>(graph->work)};
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  Count("graph");
  Enqueue(stream, [all = graph->work] {
    for (const Work& work : *all) work();
  });
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec graph) {
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  RequireContext();
  *event = new CUevent_st;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  *event = {stream, std::make_shared<double>(-1)};
  Enqueue(stream, [seconds = event->seconds] {
    const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
    *seconds = now.count();
  });
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
  const auto lock = EnterOutsideCapture();
  while (*event->seconds < 0) Step(event->stream);
  return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent first, CUevent second) {
  if (*first->seconds < 0 || *second->seconds < 0) return CUDA_ERROR_NOT_READY;
  *milliseconds = static_cast<float>(1e3 * (*second->seconds - *first->seconds));
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace simulator
// NOLINTEND(readability-identifier-naming, performance-no-int-to-ptr)
