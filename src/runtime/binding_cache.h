#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "runtime/binding.h"
#include "runtime/recent_cache.h"
#include "runtime/stages.h"

namespace ridgeline::runtime {

// The recent bindings of one stage. Safe to use from many threads.
class BindingCache {
 public:
  // The stage must outlive the cache.
  explicit BindingCache(const Stage& stage);

  // The binding for the stage's `inputs`, made now if need be.
  std::shared_ptr<const Binding> Get(std::span<const Tensor* const> inputs);

 private:
  const Stage& stage_;
  RecentCache<int64_t, Binding> recent_;
};

}  // namespace ridgeline::runtime
