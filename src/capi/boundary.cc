#include "capi/boundary.h"

#include "runtime/buffers.h"

namespace ridgeline::capi {
namespace {

thread_local char last_error[1024];  // NOLINT(*-non-const-global-variables)

}  // namespace

int Guard(FunctionRef<int()> work) noexcept {
  try {
    return work();
  } catch (const std::exception& error) {
    last_error[std::string_view(error.what()).copy(last_error, sizeof(last_error) - 1)] = '\0';
    return runtime::CurrentErrorCode();
  }
}

ModelSource ToSource(const RidgelineModelParameters& model) {
  RIDGELINE_REQUIRE((model.path == nullptr) != (model.bytes == nullptr),
                    "give a model's path or its bytes");
  ModelSource source;
  if (model.path != nullptr) {
    source.path = model.path;
  } else {
    const auto* bytes = static_cast<const std::byte*>(model.bytes);
    source.bytes = std::make_shared<const std::vector<std::byte>>(bytes, bytes + model.size);
  }
  if (model.key != nullptr) source.key.emplace(static_cast<const char*>(model.key), model.key_size);
  if (model.external_data_dir != nullptr) source.external_data_dir = model.external_data_dir;
  return source;
}

Description::Description(const ModelInfo& info)
    : tensors_(info.inputs), input_count_(info.inputs.size()) {
  tensors_.insert(tensors_.end(), info.outputs.begin(), info.outputs.end());
  shapes_.reserve(tensors_.size());
  for (const TensorInfo& tensor : tensors_) {
    std::vector<int64_t>& shape = shapes_.emplace_back();
    size_t bytes = tensor.shape ? SizeOf(tensor.type) : 0;
    for (const DeclaredDim& dim : tensor.shape.value_or(std::vector<DeclaredDim>())) {
      const auto* size = std::get_if<int64_t>(&dim);
      bytes *= size != nullptr ? *size : shape.empty() ? 1 : 0;
      shape.push_back(size != nullptr ? *size : -1);
    }
    views_.push_back({tensor.name.c_str(), static_cast<int32_t>(tensor.type),
                      tensor.shape ? static_cast<int32_t>(shape.size()) : -1, shape.data(), bytes});
  }
}

void Description::SetScalings(const QueueModelInfo& info) {
  auto view = views_.begin();
  for (const auto* side : {&info.input_scalings, &info.output_scalings}) {
    for (const std::optional<Scaling>& scaling : *side) {
      view->scale = scaling ? scaling->scale : 0;
      view++->zero_point = scaling ? scaling->zero_point : 0;
    }
  }
}

RidgelineModelInfo Description::View() const {
  return {input_count_, views_.size() - input_count_, views_.data(), views_.data() + input_count_,
          ""};
}

}  // namespace ridgeline::capi

const char* RidgelineLastError() { return ridgeline::capi::last_error; }
