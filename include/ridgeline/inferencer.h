/// @file
/// Loading and running a model.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ridgeline/allocator.h"
#include "ridgeline/error.h"
#include "ridgeline/model_info.h"
#include "ridgeline/tensor.h"
#include "ridgeline/tensor_file.h"

namespace ridgeline {

class LayerWatcher;
struct StepTimes;
struct TimingOptions;

/// Tensors with their names, in a fixed order.
class NamedTensors : public std::vector<std::pair<std::string, Tensor>> {
 public:
  using vector::vector;

  /// The tensor called `name`. @throws InvalidError if there is none.
  const Tensor& Get(std::string_view name) const;
};

/// What to compute, and where to put it.
struct RunOptions {
  /// ONNX names of any tensors of the model. Empty means the model's outputs.
  std::vector<std::string> outputs;
  /// The caller's memory for some of the results. Type and shape must be the result's.
  NamedTensors out;
  /// Whether the other results stay in the memory of the chain's first device, if it has any. Run
  /// may then return before the device has finished.
  bool on_device = false;
  /// After this, the run stops with a CancelledError. It looks between kernels.
  std::optional<std::chrono::steady_clock::time_point> deadline;
  /// The same, once this returns true. The running thread asks about every 20 ms.
  std::function<bool()> cancelled;
};

/// One node of the optimised graph, and what runs it.
struct NodePlacement {
  std::string op;                  ///< The core op, such as "conv".
  std::string device;              ///< A device's name, or "host" for views and shape arithmetic.
  std::string kernel;              ///< The device's name for the code that it chose.
  std::vector<std::string> nodes;  ///< The ONNX nodes that it stands for.
  std::string module;              ///< The module path that the exporter recorded, if any.
  std::string reason;              ///< Why the first device of the chain declined it, if it did.
};

/// What an Inferencer::Builder collects.
struct LoadOptions {
  ModelSource source;
  std::string device = "cpu";
  std::string precision = "f32";
  std::optional<int> threads;
  bool optimize = true;
  bool strict = false;
  std::shared_ptr<Allocator> weight_allocator;
};

/// A loaded model. Many threads may run one Inferencer at once; copies share the model.
class Inferencer {
 public:
  class Builder;

  /// Runs the model on `inputs`, which may have any strides. Results are row-major and come in
  /// the order asked for. @throws Error if a name, type or shape does not fit the model.
  NamedTensors Run(const NamedTensors& inputs, const RunOptions& options = {}) const;

  /// Runs the model on files, read as by ReadInputs: `Run({{"image", "cat.npy"}})`.
  template <class = void>  // So that `Run({})` means no tensors.
  NamedTensors Run(const TensorFiles& files, const RunOptions& options = {}) const {
    return RunFiles(files, options);
  }

  /// Runs this model, whichever one the config names, on the inputs of a run config.
  template <std::convertible_to<std::filesystem::path> Path>  // So that no braced list matches.
  NamedTensors Run(const Path& config, const RunOptions& options = {}) const {
    return RunConfigFile(config, options);
  }

  /// Runs the model many times, and times each step. See ridgeline/step_times.h and profile.h.
  StepTimes TimeSteps(const NamedTensors& inputs, const TimingOptions& options) const;

  /// Runs the very steps that Run does, and shows the tensors between them to `watcher`. See
  /// ridgeline/layer_watcher.h and compare.h.
  NamedTensors Watch(const NamedTensors& inputs, LayerWatcher& watcher,
                     const RunOptions& options = {}) const;

  /// The model's inputs, outputs, metadata, operators and tensor names.
  const ModelInfo& Info() const;

  /// Where each node runs when the model's own outputs are asked for.
  std::vector<NodePlacement> Placement() const;

  /// As the Builder was given them.
  const std::string& DeviceNames() const;
  const std::string& PrecisionName() const;

  /// The options that load this model anywhere. Their source holds it whole, with any external
  /// weights, and no key: an encrypted bundle stays encrypted.
  /// @throws InvalidError if its files have changed since it was loaded.
  LoadOptions Portable() const;

  /// The most threads that one run uses.
  int Threads() const;

 private:
  class Impl;

  explicit Inferencer(const LoadOptions& options);

  NamedTensors RunFiles(const TensorFiles& files, const RunOptions& options) const;
  NamedTensors RunConfigFile(const std::filesystem::path& config, const RunOptions& options) const;

  std::shared_ptr<Impl> impl_;
};

/// Collects the options of an Inferencer. Only the model is required.
class Inferencer::Builder {
 public:
  Builder() = default;
  explicit Builder(LoadOptions options) : options_(std::move(options)) {}

  /// An ONNX file or a bundle.
  Builder& WithModel(std::filesystem::path path);
  /// The contents of such a file, which are copied.
  Builder& WithModelBytes(std::span<const std::byte> bytes);
  /// The folder of the model's external weights. Default: the model file's folder.
  Builder& WithExternalDataDir(std::filesystem::path directory);
  /// The contents of the key file of an encrypted bundle. Default: as for ModelSource.
  Builder& WithKey(std::string key);
  /// All of those at once.
  Builder& WithSource(ModelSource source);
  /// A device, or a comma-separated priority list. What all decline runs on "reference".
  Builder& WithDevice(std::string chain);
  /// "f32"; "i16" to let products run in 16-bit block fixed point where that is faster; or for
  /// CUDA, "tf32" or "f16".
  Builder& WithPrecision(std::string precision);
  /// Threads for one run. Default: RIDGELINE_THREADS, else the cores that the process may use.
  Builder& WithThreads(int threads);
  /// With false, nothing is folded or fused.
  Builder& WithOptimize(bool optimize);
  /// With true, a node that the chain's first device declines is an error.
  Builder& WithStrict(bool strict);
  /// Where packed weights live.
  Builder& WithWeightAllocator(std::shared_ptr<Allocator> allocator);

  /// Loads, optimises and compiles the model. @throws Error naming the cause.
  Inferencer Build() const;

 private:
  LoadOptions options_;
};

}  // namespace ridgeline
