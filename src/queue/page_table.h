// Which model has which pages of the resident memory.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ridgeline::queue {

// Pages are numbered through all the tiles. A model's weights are one run of them. Its scratch ends
// where a tile does, the first that leaves room after the weights, and may overlap other scratch.
class PageTable {
 public:
  struct Run {
    size_t size() const { return end - begin; }

    size_t begin = 0;
    size_t end = 0;
  };
  struct Place {
    Run weights;
    Run scratch;
  };

  // Weights go to the first free run that will do, or with `largest_slot` to the longest.
  PageTable(size_t tiles, size_t tile_pages, bool largest_slot)
      : tiles_(tiles), tile_pages_(tile_pages), largest_slot_(largest_slot) {}

  // Nothing if there is no room.
  std::optional<Place> Reserve(int model, size_t weight_pages, size_t scratch_pages);
  void Release(int model) { places_.erase(model); }

  size_t UsedPages() const;
  // A line for each tile and for each model.
  std::string Draw() const;

 private:
  std::vector<Run> FreeRuns() const;
  char Symbol(Run pages) const;

  size_t tiles_;
  size_t tile_pages_;
  bool largest_slot_;
  std::map<int, Place> places_;
};

}  // namespace ridgeline::queue
