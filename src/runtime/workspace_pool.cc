#include "runtime/workspace_pool.h"

#include <algorithm>
#include <mutex>

#include "base/caching_allocator.h"

namespace ridgeline::runtime {

WorkspacePool::Lease::Lease(WorkspacePool& pool, size_t bytes) : pool_(pool) {
  {
    const std::lock_guard lock(pool.mutex_);
    if (!pool.lent_.empty() && bytes <= pool.lent_.size()) {
      std::swap(lent_, pool.lent_);
      return;
    }
    pool.most_unmet_ = std::max(pool.most_unmet_, bytes);
    if (!pool.idle_.empty()) block_.splice(block_.end(), pool.idle_, pool.idle_.begin());
  }
  if (!block_.empty() && block_.front().bytes >= bytes) return;
  block_.clear();
  // Rounding up lets a growing sequence length keep its block for many runs.
  const size_t size = SizeClass(bytes);
  block_.push_back({size, SystemAllocator()->Allocate(size)});
}

WorkspacePool::Lease::~Lease() {
  const std::lock_guard lock(pool_.mutex_);
  if (!lent_.empty()) pool_.lent_ = lent_;
  pool_.idle_.splice(pool_.idle_.begin(), block_);
}

}  // namespace ridgeline::runtime
