/// @file
/// How far two ways of running a model, or two models, agree. docs/compare.md gives the method.
///
/// An SNR is 10 log10(sum of baseline^2 / sum of (tested - baseline)^2), in decibels. It is
/// infinite for equal values, minus infinity for values that cannot be reconciled, and never NaN.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ridgeline/inferencer.h"
#include "ridgeline/step_times.h"

namespace ridgeline {

/// The channels of one position, such as a pixel or a token, in one sample.
struct WorstRow {
  double snr = 0;
  int64_t sample = 0;
  std::vector<std::optional<int64_t>> index;  ///< For each axis. The channels' has none.
};

/// One channel, at every position of every sample.
struct WorstChannel {
  double snr = 0;
  int64_t axis = 0;
  int64_t index = 0;
};

/// A tensor of the tested model against the baseline's, over all the samples.
struct TensorComparison {
  std::string name;
  DataType type = DataType::kUndefined;  ///< In the first sample, as is the next.
  Shape shape;
  std::optional<double> snr;  ///< Absent if the baseline has no such tensor.
  std::string problem;        ///< The first mismatch of shapes or kinds, if there was one.
  double max_error = 0;
  int64_t values = 0;                 ///< How many were compared.
  int64_t differing = 0;              ///< How many of them differ at all.
  std::optional<WorstRow> worst_row;  ///< Absent for a scalar or equal values, as is the next.
  std::optional<WorstChannel> worst_channel;
};

struct OutputComparison : TensorComparison {
  std::string baseline_name;
  int64_t top1_rows = 0;   ///< The rows of floats with two channels or more.
  int64_t top1_equal = 0;  ///< Those of them whose largest channel is the same.
};

/// A step that works in fixed point but gives no tensor of the model is listed without a name.
struct LayerComparison : TensorComparison {
  NodePlacement node;  ///< The tested model's step that computed it.
  Work work;           ///< Of that step, over all the samples.
  std::string baseline_kernel;
};

/// How one side ran.
struct ComparedSide {
  std::string device;
  std::string precision;
  Work work;  ///< Over all the samples.
};

/// The layer whose SNR is furthest below that of every earlier one. It is never the first that
/// differs, whose drop is infinite.
struct LargestDrop {
  size_t layer = 0;
  double decibels = 0;
};

struct ModelComparison {
  ComparedSide tested;
  ComparedSide baseline;
  int64_t samples = 0;
  std::vector<OutputComparison> outputs;
  std::vector<LayerComparison> layers;     ///< In the order in which they are computed.
  std::optional<size_t> first_difference;  ///< In `layers`. Like the next, it counts only floats.
  std::optional<LargestDrop> largest_drop;

  /// The lowest SNR of the outputs. One that the baseline lacks counts as minus infinity.
  double OutputSnr() const;
};

/// Compares two Inferencers, one sample at a time. It holds one sample's layers, once.
class Comparer {
 public:
  /// `outputs` is as in RunOptions, for both models.
  Comparer(const Inferencer& tested, const Inferencer& baseline,
           std::vector<std::string> outputs = {});
  ~Comparer();

  /// Runs both models on the tested model's `inputs`.
  /// @throws Error as Run does, after which the result may count a part of the sample.
  void Add(const NamedTensors& inputs);

  /// @throws InvalidError if there was no sample.
  ModelComparison Result() const;

 private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

/// For a terminal: the layers, the outputs and a summary.
std::string ToText(const ModelComparison& comparison);
/// As `ridgeline compare --json` prints it.
std::string ToJson(const ModelComparison& comparison);

}  // namespace ridgeline
