#include "queue/page_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/arithmetic.h"

namespace ridgeline::queue {
namespace {

bool Overlap(PageTable::Run a, PageTable::Run b) {
  return std::max(a.begin, b.begin) < std::min(a.end, b.end);
}

char LetterOf(int model) { return "0123456789abcdefghijklmnopqrstuvwxyz"[model % 36]; }

}  // namespace

std::vector<PageTable::Run> PageTable::FreeRuns() const {
  const size_t pages = tiles_ * tile_pages_;
  std::vector<Run> used = {{pages, pages}};
  for (const auto& [model, place] : places_)
    used.insert(used.end(), {place.weights, place.scratch});
  std::ranges::sort(used, {}, &Run::begin);
  std::vector<Run> free;
  size_t next = 0;
  for (const Run& run : used) {
    if (run.begin > next) free.push_back({next, run.begin});
    next = std::max(next, run.end);
  }
  return free;
}

std::optional<PageTable::Place> PageTable::Reserve(int model, size_t weight_pages,
                                                   size_t scratch_pages) {
  std::vector<Run> slots = FreeRuns();
  if (largest_slot_) std::ranges::stable_sort(slots, std::greater(), &Run::size);
  for (const Run& slot : slots) {
    for (size_t first = slot.begin; first + weight_pages <= slot.end;
         first = RoundUp(first + 1, tile_pages_)) {
      const size_t end = RoundUp(first + weight_pages + scratch_pages, tile_pages_);
      const Place place = {{first, first + weight_pages}, {end - scratch_pages, end}};
      const auto is_in_the_way = [&](const auto& other) {
        return Overlap(other.second.weights, place.scratch);
      };
      if (end <= tiles_ * tile_pages_ && std::ranges::none_of(places_, is_in_the_way))
        return places_[model] = place;
    }
  }
  return std::nullopt;
}

size_t PageTable::UsedPages() const {
  size_t used = tiles_ * tile_pages_;
  for (const Run& run : FreeRuns()) used -= run.size();
  return used;
}

char PageTable::Symbol(Run pages) const {
  char symbol = '.';
  for (const auto& [model, place] : places_) {
    if (Overlap(pages, place.weights)) return LetterOf(model);
    if (Overlap(pages, place.scratch)) symbol = '~';
  }
  return symbol;
}

std::string PageTable::Draw() const {
  const size_t step = CeilDivide(tile_pages_, 64);
  std::string text = fmt::format(
      "{} of {} pages are used; a mark is {} of them: a model's weights, ~ scratch, . free\n",
      UsedPages(), tiles_ * tile_pages_, step);
  for (size_t tile = 0; tile < tiles_; ++tile) {
    text += fmt::format("tile {:<2} ", tile);
    const size_t end = (tile + 1) * tile_pages_;
    for (size_t page = end - tile_pages_; page < end; page += step)
      text += Symbol({page, std::min(page + step, end)});
    text += '\n';
  }
  for (const auto& [model, place] : places_) {
    text += fmt::format("{}: model {} has weights on pages {}-{} and scratch on {}-{}\n",
                        LetterOf(model), model, place.weights.begin, place.weights.end - 1,
                        place.scratch.begin, place.scratch.end - 1);
  }
  return text;
}

}  // namespace ridgeline::queue
