#pragma once

#include <cstddef>
#include <list>
#include <memory>
#include <span>

#include "base/fork_safe_mutex.h"

namespace ridgeline::runtime {

// The blocks in which runs keep their intermediate tensors: one for each run in progress, as
// large as the largest that it has served.
class WorkspacePool {
 private:
  struct Block {
    size_t bytes = 0;
    std::shared_ptr<std::byte> memory;
  };

 public:
  // The use of a block of at least `bytes`, for as long as this lives.
  class Lease {
   public:
    Lease(WorkspacePool& pool, size_t bytes);
    ~Lease();
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    std::byte* data() const { return block_.empty() ? lent_.data() : block_.front().memory.get(); }

   private:
    WorkspacePool& pool_;
    std::list<Block> block_;     // A list node moves to and from the pool without allocating.
    std::span<std::byte> lent_;  // Or else this.
  };

  // Leases take this memory where it is large enough. Not while there is one.
  void Lend(std::span<std::byte> memory) {
    lent_ = memory;
    most_unmet_ = 0;
  }
  // The largest lease since then for which it was not.
  size_t most_unmet() const { return most_unmet_; }

 private:
  ForkSafeMutex mutex_;
  std::list<Block> idle_;  // Most recently used first.
  std::span<std::byte> lent_;
  size_t most_unmet_ = 0;
};

}  // namespace ridgeline::runtime
