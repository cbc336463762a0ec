#pragma once

#include <string>

namespace ridgeline::cuda {

// Throws an UnsupportedError if there is no NVRTC.
std::string NvrtcVersion();

// `architecture` is such as 90, for sm_90.
std::string CompileCubin(const std::string& source, int architecture);

}  // namespace ridgeline::cuda
