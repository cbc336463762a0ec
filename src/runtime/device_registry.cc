#include "runtime/device_registry.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "base/build_parts.h"
#include "base/check.h"
#include "base/letter_case.h"
#include "base/name_list.h"
#include "base/split.h"
#include "device/queue.h"
#include "devices/cpu/cpu_device.h"
#include "devices/cuda/cuda_device.h"
#include "devices/onednn/onednn_device.h"
#include "devices/opencl/opencl_device.h"
#include "devices/ort/ort_device.h"
#include "devices/plugin/plugin_device.h"
#include "devices/reference/reference_device.h"
#include "runtime/device_chain.h"
#include "runtime/vendor_devices.h"

namespace ridgeline {
namespace runtime {
namespace {

using Maker = std::unique_ptr<Device> (*)(const DeviceResources&, DeviceRequest&);
using Libraries = std::map<std::string, std::string>;

struct BuiltIn {
  std::string_view name;
  Maker make;  // Null if this build lacks it.
  std::string_view header;
  bool has_indices = false;
};

template <auto kMake>
std::unique_ptr<Device> WithoutOptions(const DeviceResources& resources,
                                       DeviceRequest& /*request*/) {
  return kMake(resources);
}

constexpr bool HasDevice(std::string_view name) { return IsBuilt(BuildPart::kDevice, name); }

constexpr BuiltIn kBuiltIn[] = {
    {"cpu", HasDevice("cpu") ? WithoutOptions<MakeCpuDevice> : nullptr},
    {"reference", WithoutOptions<MakeReferenceDevice>},
    {"opencl", RIDGELINE_WITH_OPENCL ? MakeOpenClDevice : nullptr, "CL/cl.h", true},
    {"cuda", RIDGELINE_WITH_CUDA ? MakeCudaDevice : nullptr, "the CUDA toolkit's headers", true},
    {"cudnn", RIDGELINE_WITH_CUDNN ? MakeCudnnDevice : nullptr, "cudnn.h", true},
    {"onednn", RIDGELINE_WITH_ONEDNN ? MakeOneDnnDevice : nullptr, "the headers of oneDNN 2"},
    {"ort", RIDGELINE_WITH_ORT ? MakeOrtDevice : nullptr, "onnxruntime_c_api.h"},
};

const BuiltIn* FindBuiltIn(std::string_view name) {
  const BuiltIn* found = std::ranges::find(kBuiltIn, name, &BuiltIn::name);
  return found != std::end(kBuiltIn) ? found : nullptr;
}

// NOLINTBEGIN(*-non-const-global-variables)
std::mutex libraries_mutex;
Libraries given_libraries;
// NOLINTEND(*-non-const-global-variables)

Libraries NamedLibraries() {
  Libraries libraries;
  const char* variable = std::getenv("RIDGELINE_DEVICE_LIBRARIES");
  for (const std::string_view entry : Split(variable != nullptr ? variable : "", ':')) {
    if (entry.empty()) continue;
    const size_t equals = entry.find('=');
    RIDGELINE_REQUIRE(equals != std::string::npos,
                      "RIDGELINE_DEVICE_LIBRARIES has '{}' where NAME=PATH should be", entry);
    libraries.emplace(LowerCase(entry.substr(0, equals)), entry.substr(equals + 1));
  }
  const std::lock_guard lock(libraries_mutex);
  libraries.insert(given_libraries.begin(), given_libraries.end());
  return libraries;
}

std::vector<std::string> KnownKinds() {
  std::vector<std::string> kinds;
  for (const BuiltIn& device : kBuiltIn) kinds.emplace_back(device.name);
  for (const auto& [name, library] : NamedLibraries()) {
    if (FindBuiltIn(name) == nullptr) kinds.push_back(name);
  }
  return kinds;
}

Maker PluginMaker() {
  RequireBuilt(BuildPart::kDevice, "plugin");
  constexpr Maker kMaker = HasDevice("plugin") ? MakePluginDevice : nullptr;
  return kMaker;
}

Maker Resolve(DeviceRequest& request) {
  if (request.IsPath()) {
    request.library = std::filesystem::absolute(request.kind);
    return PluginMaker();
  }
  const std::string given = std::exchange(request.kind, LowerCase(request.kind));
  if (request.kind == "mkl") request.kind = "onednn";
  if (request.kind == "msft") request.kind = "ort";
  request.library = NamedLibraries()[request.kind];
  if (const BuiltIn* device = FindBuiltIn(request.kind)) {
    RIDGELINE_REQUIRE(device->has_indices || request.index == 0,
                      "there is no device '{}'; the only index of '{}' is 0", request.Name(),
                      request.kind);
    if (device->name != "reference") RequireBuilt(BuildPart::kDevice, device->name);
    if (device->make == nullptr) ThrowUnsupported("Ridgeline was built without {}", device->header);
    return device->make;
  }
  if (!request.library.empty()) return PluginMaker();
  RIDGELINE_REQUIRE(request.kind != "snpe",
                    "there is no SNPE device; Qualcomm's chips are reached through ONNX Runtime's "
                    "QNN provider, as 'ort(provider=QNN)'");
  ThrowInvalid("unknown device '{}'; the devices are {}", given,
               NameList(KnownKinds(), std::identity()));
}

}  // namespace

std::unique_ptr<Device> OpenDevice(DeviceRequest request, const DeviceResources& resources) {
  const Maker make = Resolve(request);
  std::unique_ptr<Device> device = make(resources, request);
  RIDGELINE_REQUIRE(request.options.empty(), "device '{}' has no option '{}'", request.kind,
                    request.options.begin()->first);
  return device;
}

}  // namespace runtime

std::vector<DeviceInfo> ListDevices() {
  constexpr int kMostOfAKind = 64;
  std::vector<DeviceInfo> devices;
  for (const std::string& kind : runtime::KnownKinds()) {
    const runtime::BuiltIn* built_in = runtime::FindBuiltIn(kind);
    const int count = built_in != nullptr && built_in->has_indices ? kMostOfAKind : 1;
    for (int index = 0; index < count; ++index) {
      try {
        ThreadPool threads(1);
        devices.push_back(
            runtime::OpenDevice({kind, index}, {threads, *SystemAllocator()})->Describe());
      } catch (const Error& error) {
        if (kind == "cpu") throw;  // RIDGELINE_SIMD is wrong.
        if (index == 0) devices.push_back({.name = kind, .missing = error.what()});
        break;
      }
    }
  }
  return devices;
}

void SetDeviceLibrary(const std::string& name, const std::filesystem::path& library) {
  const std::string kind = LowerCase(name);
  RIDGELINE_REQUIRE(kind == "ort" || runtime::FindBuiltIn(kind) == nullptr,
                    "'{}' is a built-in device", name);
  const std::lock_guard lock(runtime::libraries_mutex);
  runtime::given_libraries[kind] = std::filesystem::absolute(library);
}

DeviceMemory& DeviceMemory::Of(std::string_view device) {
  ThreadPool threads(1);
  DeviceMemory* memory =
      runtime::OpenDevices(device, {threads, *SystemAllocator()}, /*strict=*/true).front()->Queue();
  RIDGELINE_REQUIRE(memory != nullptr, "device '{}' has no memory of its own", device);
  return *memory;
}

DeviceMemory& DeviceMemory::Of(const DlpackPlace& place) {
  if (place.device_type != DlpackPlace::kCuda && place.device_type != DlpackPlace::kOpenCl) {
    ThrowUnsupported("Ridgeline has no device of DLPack's type {}", place.device_type);
  }
  return Of(fmt::format("{}:{}", place.device_type == DlpackPlace::kCuda ? "cuda" : "opencl",
                        place.device_id));
}

}  // namespace ridgeline
