/// @file
/// Tensors in files. The extension gives the format: .npy, .npz, .pb (an ONNX TensorProto), .bin or
/// .raw (little-endian elements), and otherwise text. docs/files.md describes them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "ridgeline/model_info.h"
#include "ridgeline/tensor.h"

namespace ridgeline {

/// The order of the elements in a text or raw file.
enum class FileLayout : uint8_t {
  kModel,         ///< Row-major in the model's own axes.
  kChannelsLast,  ///< HWC for a model that takes CHW, NCHW or NCDHW.
};

/// "hwc" or "nhwc"; "model", "chw" or "nchw"; in any letter case. @throws InvalidError otherwise.
FileLayout ParseFileLayout(std::string_view name);

/// A file, and what text and raw files do not say about themselves.
struct TensorFile {
  TensorFile() = default;
  /// A path alone is a TensorFile.
  template <class Path>
  requires std::is_convertible_v<Path, std::filesystem::path> TensorFile(Path file)
      : path(std::move(file)) {}  // NOLINT(google-explicit-constructor)

  std::filesystem::path path;
  /// Default: channels-last for a file named `*_h_w_c.txt`, else the model's order.
  std::optional<FileLayout> layout;
  /// In the model's axes. Default: the declared shape.
  std::optional<Shape> shape;
};

/// Files by the names of their tensors.
using TensorFiles = std::map<std::string, TensorFile>;

/// Lines that tell the user what was assumed or ignored.
using Notes = std::vector<std::string>;

/// Whether the file stores its own type and shape, as .npy, .npz and .pb files do.
bool StoresShape(const std::filesystem::path& path);

/// Reads a row-major tensor. From a .npz file, that is the array with the declared name.
/// A text or raw file takes its type and shape from `declared`, and the
/// size of one dynamic axis from its count. @throws Error naming the file and the cause.
Tensor ReadTensorFile(const TensorFile& file, const TensorInfo& declared = {},
                      Notes* notes = nullptr);

/// Writes the elements in row-major order. The file appears whole or not at all.
/// @throws Error naming the file and the cause.
void WriteTensorFile(const std::filesystem::path& path, const Tensor& tensor);

/// The first `count` elements as text, followed by "..." if there are more.
std::string PreviewElements(const Tensor& tensor, int64_t count);

}  // namespace ridgeline
