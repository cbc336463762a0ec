#include "devices/opencl/opencl_device.h"

#include <algorithm>

#include "device/open_once.h"
#include "devices/gpu/gpu_device.h"
#include "devices/opencl/api.h"

namespace ridgeline {
namespace opencl {
namespace {

template <class T>
T Query(cl_device_id device, cl_device_info name) {
  T value{};
  Check(Cl().clGetDeviceInfo(device, name, sizeof(value), &value, nullptr), "describing a device");
  return value;
}

// get(size, text, size_out) is one of the calls that ask for text.
template <class Get>
std::string TextOf(const Get& get) {
  size_t size = 0;
  Check(get(0, nullptr, &size), "asking for text");
  std::string text(size, '\0');
  Check(get(size, text.data(), nullptr), "asking for text");
  text.resize(std::min(size, text.find('\0')));
  return text;
}

std::string QueryText(cl_device_id device, cl_device_info name) {
  return TextOf([&](size_t size, char* text, size_t* needed) {
    return Cl().clGetDeviceInfo(device, name, size, text, needed);
  });
}

bool IsGpu(cl_device_id device) {
  return (Query<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
}

std::vector<cl_device_id> FindDevices() {
  constexpr cl_uint kMost = 64;
  cl_platform_id platforms[kMost];
  cl_uint count = 0;
  if (Cl().clGetPlatformIDs(kMost, platforms, &count) != CL_SUCCESS || count == 0) {
    ThrowUnsupported("no OpenCL driver is installed");
  }
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : std::span(platforms, std::min(count, kMost))) {
    cl_device_id found[kMost];
    if (Cl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, kMost, found, &count) != CL_SUCCESS)
      continue;
    devices.insert(devices.end(), found, found + std::min(count, kMost));
  }
  std::stable_partition(devices.begin(), devices.end(), IsGpu);
  return devices;
}

class OpenClGpu final : public gpu::Gpu {
 public:
  OpenClGpu(const DeviceRequest& request, cl_device_id device)
      : Gpu(request.Name()),
        index_(request.index),
        device_(device),
        context_(Create("opening the device", Cl().clCreateContext, nullptr, 1, &device, nullptr,
                        nullptr)),
        queue_(Create("making a queue", Cl().clCreateCommandQueue, context_, device,
                      CL_QUEUE_PROFILING_ENABLE)) {
    // Quantising divides, and must give the same integers everywhere.
    if ((Query<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) &
         CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) {
      options_ += " -cl-fp32-correctly-rounded-divide-sqrt";
    }
    const bool is_cpu = Query<cl_device_type>(device, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_CPU;
    traits_ = {
        .description = QueryText(device, CL_DEVICE_NAME),
        .compiler = fmt::format("{} {} {} {}", QueryText(device, CL_DEVICE_NAME),
                                QueryText(device, CL_DEVICE_VERSION),
                                QueryText(device, CL_DRIVER_VERSION), options_),
        .memory_bytes = static_cast<int64_t>(Query<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE)),
        .largest_block =
            static_cast<int64_t>(Query<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
        .local_bytes = static_cast<int64_t>(Query<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE)),
        .most_threads = static_cast<int64_t>(Query<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE)),
        .compute_units = Query<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS),
        .vector_lanes = is_cpu ? Query<cl_uint>(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT) : 0,
        .has_doubles = Query<cl_device_fp_config>(device, CL_DEVICE_DOUBLE_FP_CONFIG) != 0};
  }

  void Synchronize() override { Check(Cl().clFinish(Queue()), "waiting for the device"); }

  DlpackPlace Export(const std::byte* address) override {
    Synchronize();
    const auto [handle, offset] = buffers_.Find(address);
    return {DlpackPlace::kOpenCl, index_, handle, offset};
  }

  std::byte* Import(const DlpackPlace& place) override {
    std::byte* block = buffers_.AddressOf(place.data);
    if (block == nullptr) ThrowUnsupported("the buffer belongs to another OpenCL context");
    return block + place.byte_offset;
  }

  void Launch(gpu::Program program, const gpu::Grid& grid,
              std::span<const std::byte* const> buffers,
              std::span<const std::byte> numbers) override {
    auto* kernel = static_cast<cl_kernel>(program);
    const auto threads = static_cast<size_t>(grid.threads);
    const size_t all = grid.groups * threads;
    const std::lock_guard lock(arguments_mutex_);
    cl_uint next = 0;
    const auto pass = [&](size_t size, const void* value) {
      Check(Cl().clSetKernelArg(kernel, next++, size, value), "passing an argument");
    };
    for (const std::byte* address : buffers) {
      const HandleTable::Place place = buffers_.Find(address);
      const auto offset = static_cast<cl_long>(place.offset);
      pass(sizeof(cl_mem), &place.handle);
      pass(sizeof(offset), &offset);
    }
    pass(numbers.size(), numbers.data());
    Check(Cl().clEnqueueNDRangeKernel(Queue(), kernel, 1, nullptr, &all, &threads, 0, nullptr,
                                      nullptr),
          "starting a kernel");
  }

  int64_t WavefrontOf(gpu::Program program) override {
    size_t multiple = 0;
    Check(Cl().clGetKernelWorkGroupInfo(static_cast<cl_kernel>(program), device_,
                                        CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE,
                                        sizeof(multiple), &multiple, nullptr),
          "describing a kernel");
    return static_cast<int64_t>(multiple);
  }

 private:
  using OwnedProgram = std::unique_ptr<_cl_program, decltype(&clReleaseProgram)>;

  cl_command_queue Queue() const {
    RequireOwnProcess();
    return queue_;
  }

  // A driver may put off finding the memory until the buffer is first on the device.
  std::byte* Reserve(size_t bytes) override {
    if (static_cast<int64_t>(bytes) > traits_.largest_block) return nullptr;
    cl_mem buffer = Cl().clCreateBuffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, nullptr);
    if (buffer == nullptr) return nullptr;
    if (Cl().clEnqueueMigrateMemObjects(Queue(), 1, &buffer,
                                        CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, nullptr,
                                        nullptr) == CL_SUCCESS) {
      return buffers_.Add(buffer);
    }
    Cl().clReleaseMemObject(buffer);
    return nullptr;
  }

  void Free(std::byte* block) noexcept override {
    Cl().clReleaseMemObject(static_cast<cl_mem>(buffers_.Remove(block)));
  }

  OwnedProgram Built(cl_program unbuilt) const {
    OwnedProgram program(unbuilt, Cl().clReleaseProgram);
    if (Cl().clBuildProgram(unbuilt, 1, &device_, options_.c_str(), nullptr, nullptr) !=
        CL_SUCCESS) {
      ThrowUnsupported("OpenCL cannot build a kernel: {}",
                       TextOf([&](size_t size, char* text, size_t* needed) {
                         return Cl().clGetProgramBuildInfo(unbuilt, device_, CL_PROGRAM_BUILD_LOG,
                                                           size, text, needed);
                       }));
    }
    return program;
  }

  std::string Build(const std::string& source) override {
    const char* text = source.c_str();
    const OwnedProgram program = Built(
        Create("reading a kernel", Cl().clCreateProgramWithSource, context_, 1, &text, nullptr));
    size_t size = 0;
    Check(
        Cl().clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof(size), &size, nullptr),
        "saving a kernel");
    std::string binary(size, '\0');
    char* start = binary.data();
    Check(Cl().clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof(start), &start, nullptr),
          "saving a kernel");
    return binary;
  }

  gpu::Program Load(const std::string& binary) override {
    const size_t size = binary.size();
    const auto* start = reinterpret_cast<const unsigned char*>(binary.data());
    const OwnedProgram program = Built(Create("loading a kernel", Cl().clCreateProgramWithBinary,
                                              context_, 1, &device_, &size, &start, nullptr));
    return Create("loading a kernel", Cl().clCreateKernel, program.get(), "run");
  }

  std::byte* AllocatePinned(size_t bytes) override {
    cl_mem buffer = Create("pinning memory", Cl().clCreateBuffer, context_, CL_MEM_ALLOC_HOST_PTR,
                           bytes, nullptr);
    return static_cast<std::byte*>(Create("pinning memory", Cl().clEnqueueMapBuffer, Queue(),
                                          buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0,
                                          nullptr, nullptr));
  }

  void QueueUpload(const std::byte* pinned, std::byte* device, size_t bytes) override {
    const auto [buffer, offset] = buffers_.Find(device);
    Check(Cl().clEnqueueWriteBuffer(Queue(), static_cast<cl_mem>(buffer), CL_FALSE, offset, bytes,
                                    pinned, 0, nullptr, nullptr),
          "copying to the device");
  }

  void QueueDownload(const std::byte* device, std::byte* pinned, size_t bytes) override {
    const auto [buffer, offset] = buffers_.Find(device);
    Check(Cl().clEnqueueReadBuffer(Queue(), static_cast<cl_mem>(buffer), CL_FALSE, offset, bytes,
                                   pinned, 0, nullptr, nullptr),
          "copying from the device");
  }

  gpu::Event Record() override {
    cl_event event = nullptr;
    Check(Cl().clEnqueueMarkerWithWaitList(Queue(), 0, nullptr, &event), "marking the queue");
    return event;
  }

  void Wait(gpu::Event event) override {
    RequireOwnProcess();
    auto* awaited = static_cast<cl_event>(event);
    Check(Cl().clWaitForEvents(1, &awaited), "waiting for the device");
  }

  double SecondsBetween(gpu::Event first, gpu::Event second) override {
    const auto end = [](gpu::Event event) {
      cl_ulong nanoseconds = 0;
      Check(Cl().clGetEventProfilingInfo(static_cast<cl_event>(event), CL_PROFILING_COMMAND_END,
                                         sizeof(nanoseconds), &nanoseconds, nullptr),
            "reading the device's clock");
      return static_cast<int64_t>(nanoseconds);
    };
    return 1e-9 * static_cast<double>(end(second) - end(first));
  }

  void Destroy(gpu::Event event) noexcept override {
    Cl().clReleaseEvent(static_cast<cl_event>(event));
  }

  int index_;
  cl_device_id device_;
  cl_context context_;
  cl_command_queue queue_;
  std::string options_ = "-w";
  HandleTable buffers_;
  std::mutex arguments_mutex_;  // A kernel holds its arguments, and threads share kernels.
};

}  // namespace
}  // namespace opencl

std::unique_ptr<Device> MakeOpenClDevice(const DeviceResources& /*resources*/,
                                         DeviceRequest& request) {
  const std::optional<std::string> style = request.Take("style");
  RIDGELINE_REQUIRE(!style || style == "gpu", "the only style of 'opencl' is gpu, not '{}'",
                    *style);
  gpu::Gpu& gpu = OpenOnce<opencl::OpenClGpu>(request.Name(), [&] {
    const std::vector<cl_device_id> devices = opencl::FindDevices();
    if (request.index >= std::ssize(devices))
      ThrowUnsupported("OpenCL has {} devices", devices.size());
    return std::make_unique<opencl::OpenClGpu>(request, devices[request.index]);
  });
  const gpu::GpuTraits& traits = gpu.traits();
  return gpu::MakeGpuDevice({gpu, style ? 0 : traits.vector_lanes},
                            {request.Name(), traits.description, traits.memory_bytes});
}

}  // namespace ridgeline
