/// @file
/// Calibrated fixed point. docs/quantizing.md is the guide, docs/fixed-point.md the specification.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ridgeline/inferencer.h"

namespace ridgeline {

struct LayerBits {
  int weights = 8;      ///< 4, 8 or 16.
  int activations = 8;  ///< 8 or 16.

  bool operator==(const LayerBits&) const = default;
};

/// Gives other widths to the layers that have a node or a result whose name matches.
struct LayerOverride {
  /// From "PATTERN" and "float", "8", "16" or a form such as "w4a8". @throws InvalidError.
  static LayerOverride Parse(std::string pattern, std::string_view bits);

  std::string pattern;            ///< With the shell's wildcards.
  std::optional<LayerBits> bits;  ///< Absent to keep the layers in float.
};

struct QuantizeOptions {
  enum class Range : uint8_t { kMinMax, kPercentile, kLeastError };
  enum class Format : uint8_t { kBundle, kOnnx };

  /// These set a member from the word that the command line takes. @throws InvalidError.
  void SetBits(std::string_view word);
  void SetRange(std::string_view word);
  void SetFormat(std::string_view word);
  /// By the extension of the file that will be written.
  void SetFormatFor(const std::filesystem::path& output);

  int bits = 8;        ///< Of activations: 8 or 16.
  bool mixed = false;  ///< Whether layers are widened from 8 bits until `target_snr` is reached.
  std::optional<double> target_snr;
  std::optional<int> weight_bits;        ///< Default: as many as the activations have.
  std::vector<LayerOverride> overrides;  ///< The last that matches wins.
  bool power_of_two = false;
  Range range = Range::kMinMax;
  std::optional<double> percentile;  ///< It implies that range, whose default is 99.99.
  bool equalize = true;
  bool correct_bias = true;
  Format format = Format::kBundle;
  std::optional<int> threads;
  /// Is told how far Write has got. It may throw to stop it.
  std::function<void(std::string_view stage, int64_t done, int64_t total)> progress;
};

/// SNRs are in decibels, against the float model, over the samples that the report counts.
struct QuantizedLayer {
  std::string name;  ///< Of its result.
  std::string kind;
  std::vector<std::string> nodes;
  std::optional<int> weight_bits;
  int input_bits = 0;
  FixedPointFormat format;     ///< Of its result.
  double snr_alone = 0;        ///< Given exact inputs.
  double snr_accumulated = 0;  ///< In the quantised model.
  int64_t values = 0;
  int64_t saturated = 0;  ///< The float model's values that lie outside the format.
};

/// Arithmetic that stays in float.
struct FloatNode {
  std::string name;
  std::string op;
  std::string reason;
};

struct QuantizedOutput {
  std::string name;
  double snr = 0;
};

struct QuantizeReport {
  std::filesystem::path output;
  int64_t bytes = 0;
  bool encrypted = false;
  int64_t samples = 0;
  int64_t measured_samples = 0;
  std::vector<QuantizedLayer> layers;
  std::vector<FloatNode> floats;
  std::vector<QuantizedOutput> outputs;  ///< Those that are floats.

  /// The lowest of the outputs'.
  double OutputSnr() const;
};

/// Calibrates on one sample at a time, and then writes the quantised model.
class Quantizer {
 public:
  /// @throws Error if an option is wrong, the model does not load, or it has nothing to quantise.
  Quantizer(const ModelSource& model, QuantizeOptions options);
  ~Quantizer();

  const ModelInfo& Info() const;

  /// @throws Error as Inferencer::Run does.
  void Add(const NamedTensors& inputs);

  /// A bundle is encrypted if the source has a key. The file appears whole or not at all.
  /// @throws Error if there was no sample, or the target SNR is out of reach.
  QuantizeReport Write(const std::filesystem::path& output);

 private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

std::string ToText(const QuantizeReport& report);
/// As `ridgeline quantize --json` prints it.
std::string ToJson(const QuantizeReport& report);
/// A page that needs no other file.
void WriteHtml(const QuantizeReport& report, const std::filesystem::path& path);

/// One line of a terminal, without its end.
std::string ProgressBar(std::string_view stage, int64_t done, int64_t total);

}  // namespace ridgeline
