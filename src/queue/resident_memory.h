// The fixed pool in which started models keep their weights and scratch.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "queue/options.h"
#include "queue/page_table.h"

namespace ridgeline::queue {

struct Footprint {
  size_t weight_bytes = 0;
  size_t scratch_bytes = 0;
};

struct Residence {
  // Whoever uses the scratch holds this lock, since other models share it.
  void lock() const {  // NOLINT(readability-identifier-naming): for std::lock_guard.
    for (std::mutex& tile : tiles) tile.lock();
  }
  void unlock() const {  // NOLINT(readability-identifier-naming)
    for (std::mutex& tile : tiles) tile.unlock();
  }

  std::span<std::byte> weights;
  std::span<std::byte> scratch;
  std::span<std::mutex> tiles;
};

class ResidentMemory {
 public:
  // Touches every page. If the options let the tiles grow, `models` will all fit.
  ResidentMemory(const Options& options, std::span<const Footprint> models);

  // Throws a NoRoomError that gives the sizes.
  Residence Reserve(int model, const Footprint& needs);
  void Release(int model) { table_.Release(model); }

  size_t tile_bytes() const { return tile_bytes_; }
  const PageTable& table() const { return table_; }

 private:
  size_t page_bytes_;
  size_t tile_bytes_;
  PageTable table_;
  std::vector<std::mutex> tiles_;
  std::shared_ptr<std::byte> memory_;
};

}  // namespace ridgeline::queue
