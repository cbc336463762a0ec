#include "base/atomic_write.h"
#include "formats/onnx/writer.h"
#include "formats/output_file.h"

namespace ridgeline {

BundleInfo PackModel(const ModelSource& model, const std::filesystem::path& output) {
  const std::optional<Key> key = Key::For(model);
  const ModelFile file(model);
  // Loading also shows that the bundle will open.
  RequireReplaceable(output, LoadModel(file));
  const std::vector<std::byte> bundle =
      onnx::WriteBundle(file, {}, file.bundle() ? file.bundle()->table : "", key);
  WriteAtomically(output, {bundle});
  return {kBundleFormat, key.has_value(), std::ssize(bundle)};
}

}  // namespace ridgeline
