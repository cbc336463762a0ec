#include "runtime/loaded_model.h"

#include <algorithm>

#include "base/build_parts.h"
#include "base/bump_allocator.h"
#include "base/check.h"
#include "base/default_threads.h"
#include "formats/onnx/writer.h"

namespace ridgeline::runtime {
namespace {

Precision ParsePrecision(std::string_view name) {
  if (name == "f32") return Precision::kF32;
  if (name == "i16") {
    RequireBuilt(BuildPart::kFeature, name);
    return Precision::kI16;
  }
  if (name == "tf32") return Precision::kTf32;
  if (name == "f16") return Precision::kF16;
  ThrowInvalid("unknown precision '{}'; use 'f32' or 'i16', or for CUDA 'tf32' or 'f16'", name);
}

LoadOptions WithoutKey(LoadOptions options) {
  options.source.key.reset();
  return options;
}

}  // namespace

LoadedModel::LoadedModel(const LoadOptions& options)
    : options(WithoutKey(options)),
      precision(ParsePrecision(options.precision)),
      threads(options.threads ? *options.threads : DefaultThreads()),
      weights(options.weight_allocator != nullptr ? options.weight_allocator
                                                  : std::make_shared<BumpAllocator>()),
      devices(OpenDevices(options.device, {threads, *weights}, options.strict)),
      file(options.source),
      model(LoadModel(file, DelegatesOf(devices, options.strict))),
      environment{model,          devices,  precision, options.optimize,
                  options.strict, *weights, results,   workspaces} {}

std::vector<std::byte> LoadedModel::Serialize() const {
  const Bytes stored = file.Stored();
  const auto is_external = [&](const auto& other) { return other != file.mapping(); };
  if (std::ranges::none_of(model.files, is_external)) return {stored.begin(), stored.end()};
  // Writing opens them again.
  for (const auto& other : model.files) {
    if (is_external(other)) other->RequireStillThere();
  }
  return onnx::WriteBundle(file, {}, "", std::nullopt);
}

}  // namespace ridgeline::runtime
