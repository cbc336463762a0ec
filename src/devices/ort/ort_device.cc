#include "devices/ort/ort_device.h"

#include <algorithm>

#include "base/letter_case.h"
#include "device/open_once.h"
#include "device/without_kernels.h"
#include "devices/ort/runtime.h"
#include "formats/delegate.h"

namespace ridgeline {
namespace ort {
namespace {

using Options = std::shared_ptr<OrtSessionOptions>;
using Info = const OrtTensorTypeAndShapeInfo*;

Options NewOptions(const Runtime& ort, int threads) {
  Options options = ort.Create(ort->ReleaseSessionOptions, ort->CreateSessionOptions);
  ort.Check(ort->SetIntraOpNumThreads(options.get(), threads));
  ort.Check(ort->SetSessionLogSeverityLevel(options.get(), ORT_LOGGING_LEVEL_FATAL));
  return options;
}

// CUDA and TensorRT have calls of their own.
void AddProvider(const Runtime& ort, OrtSessionOptions* options, const std::string& provider,
                 const std::map<std::string, std::string>& settings) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : settings) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  const auto add = [&](auto release, auto create, auto update, auto append) {
    const auto own = ort.Create(release, create);
    ort.Check(update(own.get(), keys.data(), values.data(), keys.size()));
    ort.Check(append(options, own.get()));
  };
  if (LowerCase(provider) == "cuda") {
    add(ort->ReleaseCUDAProviderOptions, ort->CreateCUDAProviderOptions,
        ort->UpdateCUDAProviderOptions, ort->SessionOptionsAppendExecutionProvider_CUDA_V2);
  } else if (LowerCase(provider) == "tensorrt") {
    add(ort->ReleaseTensorRTProviderOptions, ort->CreateTensorRTProviderOptions,
        ort->UpdateTensorRTProviderOptions, ort->SessionOptionsAppendExecutionProvider_TensorRT_V2);
  } else {
    ort.Check(ort->SessionOptionsAppendExecutionProvider(options, provider.c_str(), keys.data(),
                                                         values.data(), keys.size()));
  }
}

class Session {
 public:
  Session(const Runtime& ort, const std::string& model, const Options& options)
      : ort_(ort),
        session_(ort.Create(ort->ReleaseSession, ort->CreateSessionFromArray, ort.environment(),
                            model.data(), model.size(), options.get())),
        host_(ort.Create(ort->ReleaseMemoryInfo, ort->CreateCpuMemoryInfo, OrtDeviceAllocator,
                         OrtMemTypeDefault)),
        inputs_(Names(ort->SessionGetInputCount, ort->SessionGetInputName)),
        outputs_(Names(ort->SessionGetOutputCount, ort->SessionGetOutputName)) {}

  std::vector<Fact> OutputFacts() const {
    std::vector<Fact> facts(outputs_.size());
    for (size_t i = 0; i < facts.size(); ++i) {
      const auto type =
          ort_.Create(ort_->ReleaseTypeInfo, ort_->SessionGetOutputTypeInfo, session_.get(), i);
      if (const Info info = ort_.Get<Info>(ort_->CastTypeInfoToTensorInfo, type.get()))
        facts[i].type = TypeOf(info);
    }
    return facts;
  }

  std::vector<Tensor> Run(std::span<const Tensor> inputs) const {
    std::vector<std::shared_ptr<OrtValue>> owners;
    std::vector<const OrtValue*> values;
    for (const Tensor& input : inputs) {
      owners.push_back(ort_.Create(ort_->ReleaseValue, ort_->CreateTensorWithDataAsOrtValue,
                                   host_.get(), input.raw_data(), input.layout().bytes(),
                                   input.shape().data(), input.rank(),
                                   static_cast<ONNXTensorElementDataType>(input.type())));
      values.push_back(owners.back().get());
    }
    std::vector<OrtValue*> made(outputs_.size());
    ort_.Check(ort_->Run(session_.get(), nullptr, inputs_.data(), values.data(), values.size(),
                         outputs_.data(), made.size(), made.data()));
    owners.clear();
    for (OrtValue* value : made) owners.emplace_back(value, ort_->ReleaseValue);
    std::vector<Tensor> results;
    results.reserve(owners.size());
    for (const auto& value : owners) results.push_back(Wrap(value));
    return results;
  }

 private:
  template <class Count, class Name>
  std::vector<const char*> Names(Count count, Name name) {
    auto* allocator = ort_.Get<OrtAllocator*>(ort_->GetAllocatorWithDefaultOptions);
    std::vector<const char*> names(ort_.Get<size_t>(count, session_.get()));
    for (size_t i = 0; i < names.size(); ++i) {
      names[i] = texts_
                     .emplace_back(ort_.Get<char*>(name, session_.get(), i, allocator),
                                   [allocator](char* text) { allocator->Free(allocator, text); })
                     .get();
    }
    return names;
  }

  DataType TypeOf(Info info) const {
    const auto type = static_cast<DataType>(
        ort_.Get<ONNXTensorElementDataType>(ort_->GetTensorElementType, info));
    return SizeOf(type) > 0 ? type : DataType::kUndefined;
  }

  Tensor Wrap(const std::shared_ptr<OrtValue>& value) const {
    const auto info =
        ort_.Create(ort_->ReleaseTensorTypeAndShapeInfo, ort_->GetTensorTypeAndShape, value.get());
    Shape shape(ort_.Get<size_t>(ort_->GetDimensionsCount, info.get()));
    ort_.Check(ort_->GetDimensions(info.get(), shape.data(), shape.size()));
    if (ElementCount(shape) == 0) return {TypeOf(info.get()), shape};
    return {Layout::RowMajor(TypeOf(info.get()), shape),
            ort_.Get<void*>(ort_->GetTensorMutableData, value.get()), value};
  }

  const Runtime& ort_;
  std::shared_ptr<OrtSession> session_;
  std::shared_ptr<OrtMemoryInfo> host_;
  std::vector<std::shared_ptr<char>> texts_;
  std::vector<const char*> inputs_;
  std::vector<const char*> outputs_;
};

class OrtDevice final : public DeviceWithoutKernels, public Delegate {
 public:
  OrtDevice(const Runtime& ort, int threads, DeviceRequest& request)
      : ort_(ort),
        options_(NewOptions(ort, threads)),
        trial_(NewOptions(ort, 1)),
        provider_(request.Take("provider").value_or("CPU")) {
    ort.Check(ort->SetSessionGraphOptimizationLevel(trial_.get(), ORT_DISABLE_ALL));
    if (const auto library = request.Take("custom_ops"))
      ort.Check(ort->RegisterCustomOpsLibrary_V2(options_.get(), library->c_str()));
    std::erase_if(request.options, [&](const auto& option) {
      const bool is_the_sessions = option.first.find('.') != std::string::npos;
      if (is_the_sessions)
        ort.Check(ort->AddSessionConfigEntry(options_.get(), option.first.c_str(),
                                             option.second.c_str()));
      return is_the_sessions;
    });
    if (provider_.ends_with("ExecutionProvider"))
      provider_.resize(provider_.rfind("ExecutionProvider"));
    if (LowerCase(provider_) == "cpu") return;
    try {
      AddProvider(ort, options_.get(), provider_, std::exchange(request.options, {}));
    } catch (const Error& error) {
      ThrowUnsupported("provider '{}': {}", provider_, error.what());
    }
  }

  DeviceInfo Describe() const override {
    return {"ort", fmt::format("ONNX Runtime {} with its {} provider", ort_.version(), provider_)};
  }
  const Delegate* AsDelegate() const override { return this; }
  bool HasMemory() const override { return false; }

  // A vendor's node may need its provider or its weights to load, so it is not tried.
  std::optional<std::string> DeclineNode(std::string_view domain, bool is_foreign,
                                         FunctionRef<std::string()> write) const override {
    if (domain == "ridgeline") return "it lacks Ridgeline's own operators";
    const std::string model = write();
    if (is_foreign && !domain.empty()) return std::nullopt;
    try {
      ort_.Create(ort_->ReleaseSession, ort_->CreateSessionFromArray, ort_.environment(),
                  model.data(), model.size(), trial_.get());
      return std::nullopt;
    } catch (const Error& error) {
      return error.what();
    }
  }

  Delegated CompileModel(const std::string& model, size_t /*outputs*/) const override {
    const auto session = std::make_shared<Session>(ort_, model, options_);
    Delegated op;
    op.outputs = session->OutputFacts();
    op.run = [session](std::span<const Tensor> inputs) { return session->Run(inputs); };
    return op;
  }

 private:
  const Runtime& ort_;
  Options options_;
  Options trial_;
  std::string provider_;
};

}  // namespace
}  // namespace ort

std::unique_ptr<Device> MakeOrtDevice(const DeviceResources& resources, DeviceRequest& request) {
  const std::string path = request.library.empty() ? "libonnxruntime.so.1" : request.library;
  const ort::Runtime& runtime =
      OpenOnce<ort::Runtime>(path, [&] { return std::make_unique<ort::Runtime>(path); });
  return std::make_unique<ort::OrtDevice>(runtime, resources.threads.threads(), request);
}

}  // namespace ridgeline
