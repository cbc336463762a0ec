// ONNX Runtime's C API, found at run time.
#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <string>

#include "base/check.h"
#include "base/shared_library.h"

namespace ridgeline::ort {

// One for each library, for the life of the process.
class Runtime {
 public:
  explicit Runtime(const std::string& path) {
    constexpr uint32_t kOldestApi = 17;
    const OrtApiBase* base = SharedLibrary(path).Find<decltype(OrtGetApiBase)>("OrtGetApiBase")();
    version_ = base->GetVersionString();
    api_ = base->GetApi(kOldestApi);
    if (api_ == nullptr)
      ThrowUnsupported("ONNX Runtime {} is older than 1.{}", version_, kOldestApi);
    Check(api_->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "ridgeline", &environment_));
    Check(api_->DisableTelemetryEvents(environment_));
  }

  const OrtApi* operator->() const { return api_; }
  const OrtEnv* environment() const { return environment_; }
  const std::string& version() const { return version_; }

  void Check(OrtStatus* status) const {
    if (status == nullptr) return;
    const std::unique_ptr<OrtStatus, void (*)(OrtStatus*)> owned(status, api_->ReleaseStatus);
    if (api_->GetErrorCode(status) == ORT_NOT_IMPLEMENTED)
      ThrowUnsupported("ONNX Runtime: {}", api_->GetErrorMessage(status));
    ThrowInvalid("ONNX Runtime: {}", api_->GetErrorMessage(status));
  }

  // These call a function whose last parameter receives the result.
  template <class T, class Function, class... Arguments>
  T Get(Function function, Arguments... arguments) const {
    T result{};
    Check(function(arguments..., &result));
    return result;
  }
  template <class T, class Function, class... Arguments>
  std::shared_ptr<T> Create(void (*release)(T*), Function function, Arguments... arguments) const {
    return {Get<T*>(function, arguments...), release};
  }

 private:
  const OrtApi* api_;
  OrtEnv* environment_ = nullptr;
  std::string version_;
};

}  // namespace ridgeline::ort
