// What the user asked for, parsed.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ridgeline/inferencer.h"
#include "ridgeline/peak.h"
#include "ridgeline/quantize.h"

namespace ridgeline::cli {

struct ModelArguments {
  std::string path;
  std::string device = "cpu";
  std::optional<int> device_index;
  std::string precision = "f32";
  std::optional<int> threads;
  bool no_optimize = false;
  bool strict = false;
  std::optional<std::string> external_data_dir;
  std::optional<std::string> key_file;
  bool encrypted = false;

  ModelSource Source() const;
  // The chain, with the index on its first device.
  std::string Chain() const;
  Inferencer::Builder Builder() const;
  Inferencer Load() const { return Builder().Build(); }
};

// How the baseline of a comparison differs from the tested model.
struct BaselineArguments {
  std::optional<std::string> path;
  std::optional<std::string> device;
  std::string precision = "f32";
  bool no_optimize = false;
};

struct InputArguments {
  std::vector<std::string> files;  // NAME=FILE. Either part may hold a '=' too.
  std::string config;
  std::optional<FileLayout> layout;
  std::map<std::string, int64_t> dims;
  std::map<std::string, Shape> shapes;
};

struct Arguments {
  ModelArguments model;
  InputArguments inputs;
  BaselineArguments baseline;
  std::optional<std::string> data;
  std::optional<size_t> samples;
  std::optional<double> min_snr;
  PeakOptions peak;
  std::vector<std::string> outputs;
  bool all_layers = false;
  bool integers = false;
  QuantizeOptions quantize;
  std::string output_file;
  std::optional<std::string> output_directory;
  std::string output_format = "npy";
  std::string part = "u200";
  std::string cases;
  std::optional<std::string> device;  // For `verify` and `peak`.
  std::optional<std::string> cases_precision;
  std::optional<int> runs;
  double seconds = 2;
  size_t rows = 25;
  std::optional<std::string> trace_file;
  std::optional<std::string> html_file;
  std::vector<std::string> more_models;
  bool build_config = false;
  bool placement = false;
  bool json = false;
};

// "1x3x224x224" as a shape. The empty text is a scalar's.
std::optional<Shape> ParseShape(std::string_view text);

}  // namespace ridgeline::cli
