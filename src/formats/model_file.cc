#include "formats/model_file.h"

#include "base/build_parts.h"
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
      RequireBuilt(BuildPart::kFeature, "bundles");
      const auto release = [&] {
        if (mapping_ != nullptr) mapping_->ReleasePages();
      };
      if constexpr (HasFeature("bundles")) bundle_ = OpenBundle(bytes_, source, release);
    }
    const bool encrypted = bundle_ && bundle_->info.encrypted;
    RIDGELINE_REQUIRE(encrypted || !source.must_be_encrypted, "it is not an encrypted bundle");
  } catch (const Error&) {
    Rethrow();
  }
}

Bytes ModelFile::Stored() const {
  if (mapping_ != nullptr) mapping_->RequireUnchanged();
  return bytes_;
}

onnx::TensorReader ModelFile::Tensors() const {
  if (!bundle_) return {owner_, directory_};
  return onnx::TensorReader::Within(bundle_->info.encrypted ? bundle_->decrypted : owner_,
                                    bundle_->weights);
}

void ModelFile::Rethrow() const {
  RethrowWithContext(path_.empty() ? "cannot load the model"
                                   : fmt::format("cannot load '{}'", path_.string()));
}

}  // namespace ridgeline
