// From stored tensors to Tensors, without copying the elements where the file has them in a row.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/mapped_file.h"
#include "formats/onnx/proto.h"
#include "ridgeline/tensor.h"

namespace ridgeline::onnx {

class TensorReader {
 public:
  // `owner` keeps the model's bytes alive. External data is read from `directory`.
  TensorReader(std::shared_ptr<const void> owner, std::optional<std::filesystem::path> directory)
      : owner_(std::move(owner)), directory_(std::move(directory)) {}

  // One whose external data all lies in `weights`, wherever a tensor says that it is.
  static TensorReader Within(std::shared_ptr<const void> owner,
                             std::span<const std::byte> weights) {
    TensorReader reader(std::move(owner), std::nullopt);
    reader.weights_ = weights;
    return reader;
  }

  // The result may be misaligned.
  Tensor Read(const TensorProto& proto);
  // The same, but integers of under 8 bits stay packed in bytes.
  Tensor ReadStored(const TensorProto& proto);
  // The result is dense.
  Tensor Read(const SparseTensorProto& proto);

  // The external files that were mapped.
  std::vector<std::shared_ptr<const MappedFile>> Files() const;

 private:
  Tensor ReadInternal(const TensorProto& proto, const Layout& layout) const;
  Tensor ReadExternal(const StringMap& entries, const Layout& layout);
  const std::shared_ptr<const MappedFile>& Map(std::string_view location);

  std::shared_ptr<const void> owner_;
  std::optional<std::filesystem::path> directory_;
  std::optional<std::span<const std::byte>> weights_;
  std::map<std::string, std::shared_ptr<const MappedFile>, std::less<>> files_;  // By location.
};

}  // namespace ridgeline::onnx
