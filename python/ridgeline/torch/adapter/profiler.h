#pragma once

#include "ridgeline/eager.h"

namespace ridgeline::adapter {

// Hands a device's work to PyTorch's profiler, as part of the operator that is running.
class Tracer final : public EagerTracer {
 public:
  explicit Tracer(int32_t index) : index_(index) {}

  // Null unless a profile is being taken.
  EagerTracer* get();

  void Add(std::string_view name, bool is_copy, double seconds) override;

 private:
  int32_t index_;
  int64_t next_start_ = 0;
};

}  // namespace ridgeline::adapter
