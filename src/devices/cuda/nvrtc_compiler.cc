#include "devices/cuda/nvrtc_compiler.h"

#include <cuda.h>
#include <nvrtc.h>

#include <memory>

#include "base/check.h"
#include "base/shared_library.h"

namespace ridgeline::cuda {
namespace {

struct Api {
  SharedLibrary library{fmt::format("libnvrtc.so.{}", CUDA_VERSION / 1000)};
  RIDGELINE_IMPORT(nvrtcCompileProgram);
  RIDGELINE_IMPORT(nvrtcCreateProgram);
  RIDGELINE_IMPORT(nvrtcDestroyProgram);
  RIDGELINE_IMPORT(nvrtcGetCUBIN);
  RIDGELINE_IMPORT(nvrtcGetCUBINSize);
  RIDGELINE_IMPORT(nvrtcGetErrorString);
  RIDGELINE_IMPORT(nvrtcGetProgramLog);
  RIDGELINE_IMPORT(nvrtcGetProgramLogSize);
  RIDGELINE_IMPORT(nvrtcVersion);
};

const Api& Nvrtc() {
  static const Api* const kApi = new Api;
  return *kApi;
}

void Check(nvrtcResult status) {
  if (status != NVRTC_SUCCESS) ThrowUnsupported("NVRTC: {}", Nvrtc().nvrtcGetErrorString(status));
}

template <class GetSize, class Get>
std::string Fetch(nvrtcProgram program, GetSize get_size, Get get) {
  size_t size = 0;
  Check(get_size(program, &size));
  std::string bytes(size, '\0');
  Check(get(program, bytes.data()));
  return bytes;
}

}  // namespace

std::string NvrtcVersion() {
  int major = 0;
  int minor = 0;
  Check(Nvrtc().nvrtcVersion(&major, &minor));
  return fmt::format("{}.{}", major, minor);
}

std::string CompileCubin(const std::string& source, int architecture) {
  nvrtcProgram program = nullptr;
  Check(Nvrtc().nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(
      &program, Nvrtc().nvrtcDestroyProgram);
  const std::string target = fmt::format("--gpu-architecture=sm_{}", architecture);
  const char* options[] = {target.c_str(), "--fmad=false"};
  if (Nvrtc().nvrtcCompileProgram(program, std::size(options), options) != NVRTC_SUCCESS) {
    ThrowUnsupported(
        "NVRTC cannot build a kernel: {}",
        Fetch(program, Nvrtc().nvrtcGetProgramLogSize, Nvrtc().nvrtcGetProgramLog).c_str());
  }
  return Fetch(program, Nvrtc().nvrtcGetCUBINSize, Nvrtc().nvrtcGetCUBIN);
}

}  // namespace ridgeline::cuda
