// Stands in for CUDA's driver, cuBLASLt and cuDNN, to test the host code without a GPU. It enforces
// the rules that NVIDIA documents, and is as unkind as they allow: the host cannot read device
// memory, new memory holds NaNs, and nothing runs until something waits for it.
#pragma once

#include <cuda.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace simulator {

using Work = std::function<void()>;

// A broken rule ends the process, so that no caller can overlook it.
void Require(bool holds, const char* rule);
void RequireContext();

// Adds one to a count. They are written to $SIMULATOR_COUNTS at exit.
void Count(const std::string& what);

// Into the stream, or into the graph that it is capturing.
void Enqueue(CUstream stream, Work work);

// The host's address for `bytes` of device memory, which must lie in one live block.
void* OnHost(const void* device, size_t bytes);

// $SIMULATOR_ARCHITECTURE, such as 80.
int Architecture();

// What tensor cores keep of a float.
inline float TenBits(float value) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & ~uint32_t{0x1fff});
}

}  // namespace simulator
