#include "formats/model_file.h"

#include "base/check.h"

namespace ridgeline {

ModelFile::ModelFile(const ModelSource& source)
    : directory_(source.external_data_dir), owner_(source.bytes) {
  if (source.bytes != nullptr) {
    bytes_ = *source.bytes;
  } else {
    RIDGELINE_REQUIRE(!source.path.empty(), "no model was given");
    path_ = source.path;
    directory_ = directory_.value_or(path_.parent_path());
    owner_ = mapping_ = std::make_shared<const MappedFile>(path_);
    bytes_ = mapping_->bytes();
  }
  try {
    if (IsBundle(bytes_)) {
      bundle_ = OpenBundle(bytes_, source, [&] {
        if (mapping_ != nullptr) mapping_->ReleasePages();
      });
    }
    const bool encrypted = bundle_ && bundle_->info.encrypted;
    RIDGELINE_REQUIRE(encrypted || !source.must_be_encrypted, "it is not an encrypted bundle");
    if (!encrypted) return;
    owner_ = bundle_->decrypted;
    mapping_ = nullptr;
    bytes_ = {};
  } catch (const Error&) {
    Rethrow();
  }
}

onnx::TensorReader ModelFile::Tensors() const {
  return bundle_ ? onnx::TensorReader::Within(owner_, bundle_->weights)
                 : onnx::TensorReader(owner_, directory_);
}

void ModelFile::Rethrow() const {
  RethrowWithContext(path_.empty() ? "cannot load the model"
                                   : fmt::format("cannot load '{}'", path_.string()));
}

}  // namespace ridgeline
