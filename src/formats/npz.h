// NumPy's .npz archives, compressed or not.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "ridgeline/tensor.h"

namespace ridgeline {

// The names of its arrays.
std::vector<std::string> ListNpz(const std::filesystem::path& path);
Tensor ReadNpz(const std::filesystem::path& path, const std::string& name);

// The contents of a .npy file, as a tensor that does not point into them.
Tensor DecodeNpy(std::string_view bytes);

}  // namespace ridgeline
