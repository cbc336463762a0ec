/// @file
/// Where a model comes from, and .ridge bundles. docs/bundles.md gives the format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace ridgeline {

/// An ONNX file or a bundle.
struct ModelSource {
  std::filesystem::path path;
  std::shared_ptr<const std::vector<std::byte>> bytes;  ///< If set, in place of `path`.
  /// The folder of an ONNX file's external weights. Default: the file's folder.
  std::optional<std::filesystem::path> external_data_dir;
  /// The contents of a key file. Default: those of the file that RIDGELINE_KEY_FILE names, if any.
  std::optional<std::string> key;
  bool must_be_encrypted = false;
};

struct BundleInfo {
  int64_t format = 0;
  bool encrypted = false;
  int64_t bytes = 0;
};

/// Writes a new random key that only its owner may read. @throws InvalidError if the file exists.
void GenerateKeyFile(const std::filesystem::path& path);

/// @throws InvalidError if the file cannot be read or holds no key.
std::string ReadKeyFile(const std::filesystem::path& path);

/// Writes `model` as a bundle, which is encrypted if there is a key. The file appears whole or not
/// at all. @throws Error if the model does not load.
BundleInfo PackModel(const ModelSource& model, const std::filesystem::path& output);

}  // namespace ridgeline
