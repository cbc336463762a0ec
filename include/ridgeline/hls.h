/// @file
/// A fixed-point model as a Vitis HLS project. docs/fpga.md is the guide.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "ridgeline/model_info.h"
#include "ridgeline/tensor.h"

namespace ridgeline {

struct HlsOptions {
  std::string part = "u200";  ///< Or "u250", "zcu102" or "zcu104".
  /// Of inputs, by name. Each one with a dynamic axis needs one; a batch has size 1.
  std::map<std::string, Shape> shapes;
};

struct HlsResources {
  int64_t dsps = 0;
  int64_t block_rams = 0;  ///< Of 36 Kb.
  int64_t ultra_rams = 0;  ///< Of 288 Kb.

  HlsResources& operator+=(const HlsResources& other) {
    dsps += other.dsps;
    block_rams += other.block_rams;
    ultra_rams += other.ultra_rams;
    return *this;
  }
};

/// Every cycle count and resource is an estimate: nothing has been synthesised.
struct HlsReport {
  struct Kernel {
    std::string name;
    std::string layer;  ///< The node of the model that it starts with.
    int64_t input_lanes = 0;
    int64_t output_lanes = 0;
    int64_t cycles = 0;      ///< For a sample, if it never waits.
    HlsResources resources;  ///< With the FIFOs that it reads.
  };
  struct Fifo {
    std::string from;
    std::string to;
    int64_t word_bits = 0;
    int64_t depth = 0;
  };

  std::string part;
  std::string platform;
  std::vector<Kernel> kernels;
  std::vector<Fifo> fifos;
  HlsResources used;
  HlsResources budget;
  int64_t latency_cycles = 0;
  int64_t interval_cycles = 0;  ///< Between samples.
};

/// Writes the project into `folder`, which must be new, empty or an earlier export.
/// @throws UnsupportedError with the layer that has no kernel or does not fit; nothing is written.
HlsReport ExportHls(const ModelSource& model, const std::filesystem::path& folder,
                    const HlsOptions& options = {});

std::string ToText(const HlsReport& report);
std::string ToJson(const HlsReport& report);

}  // namespace ridgeline
