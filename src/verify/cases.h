#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ridgeline/inferencer.h"
#include "verify/compare.h"

namespace ridgeline {

struct Case {
  std::string name;
  Inferencer::Builder builder;  // With all but the device and the precision.
  std::vector<std::string> devices = {"cpu"};
  std::string precision = "f32";
  TensorFiles inputs;
  TensorFiles expected;
  Tolerances tolerances;
};

// Throws an InvalidError that names the key, for a list that is wrong or would check nothing.
std::vector<Case> ReadCases(const std::filesystem::path& path);

}  // namespace ridgeline
