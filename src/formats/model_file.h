#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "base/mapped_file.h"
#include "formats/bundle.h"
#include "formats/onnx/tensor_reader.h"

namespace ridgeline {

// An ONNX file or a bundle, opened. Its errors name the model.
class ModelFile {
 public:
  explicit ModelFile(const ModelSource& source);

  Bytes graph() const { return bundle_ ? bundle_->graph : bytes_; }
  const std::optional<OpenedBundle>& bundle() const { return bundle_; }
  // Null unless the graph and the weights lie in it.
  std::shared_ptr<const MappedFile> mapping() const {
    return bundle_ && bundle_->info.encrypted ? nullptr : mapping_;
  }

  // As they were given, so perhaps encrypted. Throws if the file has been changed since.
  Bytes Stored() const;

  onnx::TensorReader Tensors() const;

  // Throws the Error being handled again, with the model's name before it.
  [[noreturn]] void Rethrow() const;

 private:
  std::filesystem::path path_;  // Empty for bytes.
  std::optional<std::filesystem::path> directory_;
  std::shared_ptr<const MappedFile> mapping_;
  std::shared_ptr<const void> owner_;
  Bytes bytes_;
  std::optional<OpenedBundle> bundle_;
};

}  // namespace ridgeline
