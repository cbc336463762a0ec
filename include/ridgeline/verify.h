/// @file
/// Regression cases in JSON: models, inputs and expected results. docs/files.md gives the format.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ridgeline/tensor_file.h"

namespace ridgeline {

/// One result against its expected values.
struct Comparison {
  std::string tensor;
  double max_error = 0;  ///< The largest absolute difference; infinite if they cannot be compared.
  double snr = 0;        ///< In decibels; infinite if they are equal.
  std::string problem;   ///< Empty if the result is within the tolerances.
};

/// One case on one device.
struct CaseResult {
  std::string name;
  std::string device;
  std::string precision;
  std::string error;  ///< Why the case could not run, if it could not.
  std::vector<Comparison> comparisons;
  std::string fallback;  ///< In VerifyDevice, the first op that the device declined, and why.

  /// Whether it ran, and no comparison has a problem.
  bool Passed() const;
};

/// Runs every case on each of its devices. A case that fails does not stop the others.
/// `precision`, if given, takes the place of each case's own.
/// @throws InvalidError if the list itself is wrong or empty.
std::vector<CaseResult> Verify(const std::filesystem::path& cases, Notes* notes = nullptr,
                               const std::optional<std::string>& precision = {});

/// Checks a device, or a chain, against "reference" on Ridgeline's own table of cases.
/// @throws Error if the device cannot be opened.
std::vector<CaseResult> VerifyDevice(const std::string& device,
                                     const std::string& precision = "f32");

}  // namespace ridgeline
