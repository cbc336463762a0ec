// The calls of CUDA's driver that Ridgeline makes, found at run time.
#pragma once

#include <cuda.h>

#include "base/check.h"
#include "base/shared_library.h"

namespace ridgeline::cuda {

struct Driver {
  SharedLibrary library{"libcuda.so.1"};
  RIDGELINE_IMPORT(cuCtxPopCurrent);
  RIDGELINE_IMPORT(cuCtxPushCurrent);
  RIDGELINE_IMPORT(cuCtxSynchronize);
  RIDGELINE_IMPORT(cuDeviceGet);
  RIDGELINE_IMPORT(cuDeviceGetAttribute);
  RIDGELINE_IMPORT(cuDeviceGetName);
  RIDGELINE_IMPORT(cuDevicePrimaryCtxRetain);
  RIDGELINE_IMPORT(cuDeviceTotalMem);
  RIDGELINE_IMPORT(cuEventCreate);
  RIDGELINE_IMPORT(cuEventDestroy);
  RIDGELINE_IMPORT(cuEventElapsedTime);
  RIDGELINE_IMPORT(cuEventRecord);
  RIDGELINE_IMPORT(cuEventSynchronize);
  RIDGELINE_IMPORT(cuGetErrorString);
  RIDGELINE_IMPORT(cuGraphDestroy);
  RIDGELINE_IMPORT(cuGraphExecDestroy);
  RIDGELINE_IMPORT(cuGraphInstantiateWithFlags);
  RIDGELINE_IMPORT(cuGraphLaunch);
  RIDGELINE_IMPORT(cuInit);
  RIDGELINE_IMPORT(cuLaunchKernel);
  RIDGELINE_IMPORT(cuMemAlloc);
  RIDGELINE_IMPORT(cuMemFree);
  RIDGELINE_IMPORT(cuMemHostAlloc);
  RIDGELINE_IMPORT(cuMemcpyDtoHAsync);
  RIDGELINE_IMPORT(cuMemcpyHtoDAsync);
  RIDGELINE_IMPORT(cuModuleGetFunction);
  RIDGELINE_IMPORT(cuModuleLoadData);
  RIDGELINE_IMPORT(cuStreamBeginCapture);
  RIDGELINE_IMPORT(cuStreamCreate);
  RIDGELINE_IMPORT(cuStreamEndCapture);
  RIDGELINE_IMPORT(cuStreamSynchronize);
};

inline const Driver& Cu() {
  static const Driver* const kDriver = new Driver;
  return *kDriver;
}

inline void Check(CUresult status, const char* activity) {
  if (status == CUDA_SUCCESS) return;
  const char* text = nullptr;
  Cu().cuGetErrorString(status, &text);
  ThrowUnsupported("CUDA error {} while {}: {}", static_cast<int>(status), activity,
                   text != nullptr ? text : "unknown");
}

}  // namespace ridgeline::cuda
