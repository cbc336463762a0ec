#include "queue/resident_memory.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/topology.h"
#include "ridgeline/allocator.h"
#include "ridgeline/error.h"

namespace ridgeline::queue {
namespace {

std::optional<PageTable::Place> ReserveIn(PageTable& table, int model, const Footprint& needs,
                                          size_t page_bytes) {
  const auto pages = [&](size_t bytes) {
    return std::max<size_t>(CeilDivide(bytes, page_bytes), 1);
  };
  return table.Reserve(model, pages(needs.weight_bytes), pages(needs.scratch_bytes));
}

size_t ChooseTileBytes(const Options& options, std::span<const Footprint> models) {
  size_t pages = std::max<size_t>(options.tile_bytes / options.page_bytes, 1);
  for (; options.tiles_grow; pages += pages / 16 + 1) {
    PageTable table(options.tiles, pages, options.largest_slot);
    int model = 0;
    const auto fits = [&](const Footprint& needs) {
      return ReserveIn(table, model++, needs, options.page_bytes).has_value();
    };
    if (std::ranges::all_of(models, fits)) break;
  }
  return pages * options.page_bytes;
}

}  // namespace

ResidentMemory::ResidentMemory(const Options& options, std::span<const Footprint> models)
    : page_bytes_(options.page_bytes),
      tile_bytes_(ChooseTileBytes(options, models)),
      table_(options.tiles, tile_bytes_ / page_bytes_, options.largest_slot),
      tiles_(options.tiles) {
  const size_t bytes = tiles_.size() * tile_bytes_;
  // Touching more would get the process killed.
  if (bytes >= InstalledMemoryBytes()) {
    throw NoRoomError(fmt::format("{} tiles of {} bytes are more than this machine's memory",
                                  tiles_.size(), tile_bytes_));
  }
  memory_ = SystemAllocator()->Allocate(bytes);
  std::memset(memory_.get(), 0, bytes);
}

Residence ResidentMemory::Reserve(int model, const Footprint& needs) {
  const std::optional<PageTable::Place> place = ReserveIn(table_, model, needs, page_bytes_);
  if (!place) {
    throw NoRoomError(fmt::format(
        "model {} needs {} bytes for weights and {} for scratch, and {} tiles of {} bytes with {} "
        "in use have no such room; stop a model, or raise ocm_tile_size",
        model, needs.weight_bytes, needs.scratch_bytes, tiles_.size(), tile_bytes_,
        table_.UsedPages() * page_bytes_));
  }
  const auto bytes = [&](PageTable::Run run) {
    return std::span(memory_.get() + run.begin * page_bytes_, run.size() * page_bytes_);
  };
  const size_t tile_pages = tile_bytes_ / page_bytes_;
  const size_t first = place->scratch.begin / tile_pages;
  return {bytes(place->weights), bytes(place->scratch),
          std::span(tiles_).subspan(first, place->scratch.end / tile_pages - first)};
}

}  // namespace ridgeline::queue
