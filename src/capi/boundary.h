// What the functions of the C interface share.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/check.h"
#include "base/function_ref.h"
#include "ridgeline/c_api.h"
#include "ridgeline/queue_device.h"

namespace ridgeline::capi {

// Returns what `work` does, or the code of its exception, whose message it keeps for the thread.
int Guard(FunctionRef<int()> work) noexcept;

// For work that returns nothing.
template <class Work>
int Attempt(const Work& work) noexcept {
  return Guard([&] {
    work();
    return 0;
  });
}

template <class T>
T& Require(T* pointer, const char* name) {
  RIDGELINE_REQUIRE(pointer != nullptr, "'{}' is null", name);
  return *pointer;
}

template <class T>
std::span<T> RequireArray(T* pointer, size_t count, const char* name) {
  if (count > 0) Require(pointer, name);
  return {pointer, count};
}

ModelSource ToSource(const RidgelineModelParameters& model);

// What a RidgelineModelInfo points into.
class Description {
 public:
  explicit Description(const ModelInfo& info);
  Description(const Description&) = delete;

  void SetScalings(const QueueModelInfo& info);
  RidgelineModelInfo View() const;

 private:
  std::vector<TensorInfo> tensors_;
  size_t input_count_;
  std::vector<std::vector<int64_t>> shapes_;
  std::vector<RidgelineTensorInfo> views_;
};

}  // namespace ridgeline::capi
