/// @file
/// The devices that models can run on.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace ridgeline {

/// One device.
struct DeviceInfo {
  std::string name;          ///< As written in a device chain.
  std::string description;   ///< One line for people.
  int64_t memory_bytes = 0;  ///< Of its own. 0 if it works in the host's.
  std::string missing;       ///< Why it cannot be used; empty if it can.
};

/// Every device that Ridgeline knows, with those that this machine lacks. It loads their drivers.
std::vector<DeviceInfo> ListDevices();

/// RIDGELINE_THREADS if it is set; else the physical cores in this thread's affinity mask, capped
/// by the CPU quota. @throws InvalidError if the variable is not a usable count.
int DefaultThreads();

/// Names a plug-in's library, or for "ort" gives ONNX Runtime's. Nothing is loaded yet.
/// RIDGELINE_DEVICE_LIBRARIES, a list of NAME=PATH with colons between, takes precedence.
/// @throws InvalidError if another built-in device has the name.
void SetDeviceLibrary(const std::string& name, const std::filesystem::path& library);

}  // namespace ridgeline
