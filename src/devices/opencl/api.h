// The calls of OpenCL 1.2 that Ridgeline makes, found at run time.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "base/check.h"
#include "base/shared_library.h"

namespace ridgeline::opencl {

struct Api {
  SharedLibrary library{"libOpenCL.so.1"};
  RIDGELINE_IMPORT(clBuildProgram);
  RIDGELINE_IMPORT(clCreateBuffer);
  RIDGELINE_IMPORT(clCreateCommandQueue);
  RIDGELINE_IMPORT(clCreateContext);
  RIDGELINE_IMPORT(clCreateKernel);
  RIDGELINE_IMPORT(clCreateProgramWithBinary);
  RIDGELINE_IMPORT(clCreateProgramWithSource);
  RIDGELINE_IMPORT(clEnqueueMapBuffer);
  RIDGELINE_IMPORT(clEnqueueMarkerWithWaitList);
  RIDGELINE_IMPORT(clEnqueueMigrateMemObjects);
  RIDGELINE_IMPORT(clEnqueueNDRangeKernel);
  RIDGELINE_IMPORT(clEnqueueReadBuffer);
  RIDGELINE_IMPORT(clEnqueueWriteBuffer);
  RIDGELINE_IMPORT(clFinish);
  RIDGELINE_IMPORT(clGetDeviceIDs);
  RIDGELINE_IMPORT(clGetDeviceInfo);
  RIDGELINE_IMPORT(clGetEventProfilingInfo);
  RIDGELINE_IMPORT(clGetKernelWorkGroupInfo);
  RIDGELINE_IMPORT(clGetPlatformIDs);
  RIDGELINE_IMPORT(clGetProgramBuildInfo);
  RIDGELINE_IMPORT(clGetProgramInfo);
  RIDGELINE_IMPORT(clReleaseEvent);
  RIDGELINE_IMPORT(clReleaseMemObject);
  RIDGELINE_IMPORT(clReleaseProgram);
  RIDGELINE_IMPORT(clSetKernelArg);
  RIDGELINE_IMPORT(clWaitForEvents);
};

inline const Api& Cl() {
  static const Api* const kApi = new Api;
  return *kApi;
}

inline void Check(cl_int status, const char* activity) {
  if (status != CL_SUCCESS) ThrowUnsupported("OpenCL error {} while {}", status, activity);
}

// Calls a function whose last parameter receives its status.
template <class Function, class... Arguments>
auto Create(const char* activity, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  auto made = function(arguments..., &status);
  Check(status, activity);
  return made;
}

}  // namespace ridgeline::opencl
