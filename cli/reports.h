// What each command finds out, and the two ways to show it.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "ridgeline/build_config.h"
#include "ridgeline/compare.h"
#include "ridgeline/device_peak.h"
#include "ridgeline/devices.h"
#include "ridgeline/hls.h"
#include "ridgeline/inferencer.h"
#include "ridgeline/peak.h"
#include "ridgeline/profile.h"
#include "ridgeline/quantize.h"
#include "ridgeline/verify.h"

namespace ridgeline::cli {

struct TensorSummary {
  std::string name;
  DataType type = DataType::kUndefined;
  Shape shape;
  std::string contents;  // The file that holds the values, or a few words about them.
};

struct RunReport {
  std::vector<TensorSummary> outputs;
  bool written = false;
  std::string precision;
};

struct InspectReport {
  ModelInfo info;
  std::optional<std::vector<NodePlacement>> placement;
  std::string precision;  // Of the placement.
};

struct BenchReport {
  std::string device;
  std::string precision;
  int threads = 0;
  std::vector<TensorSummary> inputs;
  double load_ms = 0;
  double first_result_ms = 0;  // Loading and the first run.
  int64_t runs = 0;
  double min_ms = 0;
  double p10_ms = 0;
  double median_ms = 0;
  double p90_ms = 0;
  int64_t peak_memory_bytes = 0;
};

struct ProfileReport {
  Profile profile;
  std::vector<TensorSummary> inputs;
  size_t rows = 0;  // Of the text.
};

struct CompareReport {
  ModelComparison comparison;
  std::vector<TensorSummary> inputs;  // Of the first sample.
  std::set<std::string> made_up;      // The inputs that some sample had no file for.
  std::vector<std::string> sample_paths;
  std::optional<double> min_snr;

  bool Passed() const { return !min_snr || comparison.OutputSnr() >= *min_snr; }
};

// Of a bundle or a key.
struct WrittenReport {
  std::string path;
  std::optional<BundleInfo> bundle;
};

struct DevicesReport {
  std::vector<DeviceInfo> devices;
};

struct VerifyReport {
  std::vector<CaseResult> results;

  int64_t Failures() const;
};

struct ServedReport {};

using Report = std::variant<RunReport, InspectReport, BenchReport, DevicesReport, VerifyReport,
                            PeakReport, DevicePeak, ProfileReport, CompareReport, QuantizeReport,
                            WrittenReport, ServedReport, HlsReport, BuildConfig>;

std::string PeakText(const PeakReport& report);
std::string PeakText(const DevicePeak& peak);

std::string ToText(const Report& report);
std::string ToJson(const Report& report);

}  // namespace ridgeline::cli
