/// @file
/// The files of a whole run: its config, its inputs and its results.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ridgeline/inferencer.h"

namespace ridgeline {

/// A run config. Its relative paths have been joined to the config's folder.
struct RunConfig {
  std::filesystem::path model;  ///< Empty if the config names none.
  TensorFiles inputs;
};

/// Reads `{"model_path": ..., "model_input_txts": [{"data_vector": ..., "operation_name": ...}]}`.
/// Other keys go to `notes`. @throws InvalidError naming the file, the key and the cause.
RunConfig ReadRunConfig(const std::filesystem::path& path, Notes* notes = nullptr);

/// One set of inputs, and the file or folder that stands for it.
struct Sample {
  std::filesystem::path path;
  TensorFiles inputs;
};

/// The samples in a folder, in the order of their names. Each is a folder of files that are named
/// after inputs, a .npz file of such arrays, a run config, or a tensor file for the input called
/// `input`.
/// @throws InvalidError if a folder is empty or cannot be read.
std::vector<Sample> ListSamples(const std::filesystem::path& directory, const std::string& input,
                                Notes* notes = nullptr);

/// The sizes of dynamic axes, by their declared names.
using AxisSizes = std::map<std::string, int64_t>;

/// Reads inputs of `model`. In a text or raw file, a dynamic axis takes its size from `sizes`; else
/// from the count, if no other axis is open; else from the axis of that name in another input.
/// @throws Error naming the input or the file, and the cause.
NamedTensors ReadInputs(const ModelInfo& model, const TensorFiles& files,
                        const AxisSizes& sizes = {}, Notes* notes = nullptr);

/// Creates `directory` if it is missing, and writes a file for each tensor, named after it but safe
/// and distinct. `extension`, such as "npy", gives the format. Returns the paths, in order.
std::vector<std::filesystem::path> WriteResults(const std::filesystem::path& directory,
                                                const NamedTensors& results,
                                                std::string_view extension = "npy");

}  // namespace ridgeline
