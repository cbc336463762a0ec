/// @file
/// How fast an OpenCL or CUDA device can go. docs/peak.md gives the method. A multiply-add counts
/// as two operations, and G means 10^9.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "ridgeline/devices.h"
#include "ridgeline/peak.h"

namespace ridgeline {

/// The counts and sizes are as the driver reports them.
struct DevicePeak {
  DeviceInfo device;
  int64_t compute_units = 0;
  int64_t wavefront = 0;                             ///< The threads that run in step.
  int64_t local_bytes = 0;                           ///< For one group of threads.
  std::vector<std::pair<std::string, double>> gops;  ///< Of multiply-adds, by type.
  double global_gbps = 0;                            ///< Reading the device's memory.
  double local_gbps = 0;                             ///< Reading a group's.
  double upload_gbps = 0;  ///< From ordinary host memory, as a run does it.
  double download_gbps = 0;
  double launch_microseconds = 0;  ///< From starting an empty kernel to seeing it end.
};

/// Of the options it takes only `seconds`.
/// @throws Error if the device is missing, or is neither OpenCL nor CUDA.
DevicePeak MeasureDevicePeak(const std::string& device, const PeakOptions& options = {});

/// As `ridgeline peak --device NAME --json` prints it.
std::string ToJson(const DevicePeak& peak);

}  // namespace ridgeline
