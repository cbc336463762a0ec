#pragma once

#include <functional>
#include <memory>

#include "devices/gpu/kernels.h"

namespace ridgeline::gpu {

// A vendor's kernel for the node's head, or null to use our own.
using LibraryCompiler = std::function<std::unique_ptr<Head>(const Node&, Precision)>;

// The device with the kernels of this folder.
std::unique_ptr<Device> MakeGpuDevice(const Target& target, DeviceInfo info,
                                      LibraryCompiler library = {});

}  // namespace ridgeline::gpu
