#include "ridgeline/memory_watch.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/written_pages.h"

namespace ridgeline {
namespace {

// Hashing less than this is quicker than asking the kernel.
constexpr size_t kLeastTrackedBytes = size_t{16} << 10;

}  // namespace

MemoryWatch::MemoryWatch(const std::vector<std::span<const std::byte>>& regions) {
  const std::vector<written_pages::Bytes> shared = written_pages::SharedMappings();
  for (const std::span<const std::byte> region : regions) {
    const auto pages = written_pages::Within(region);
    const bool is_shared = std::ranges::any_of(shared, [&](written_pages::Bytes mapping) {
      return std::less()(mapping.data(), region.data() + region.size()) &&
             std::less()(region.data(), mapping.data() + mapping.size());
    });
    if (pages.size() < kLeastTrackedBytes || is_shared) {
      pieces_.push_back({region});
      continue;
    }
    pieces_.push_back({{region.begin(), pages.begin()}});
    pieces_.push_back({pages, /*tracked=*/true});
    pieces_.push_back({{pages.end(), region.end()}});
  }
  seen_resets_ = written_pages::ResetCount() - 1;
  Changed();
}

bool MemoryWatch::Changed() {
  // Another watch may have reset our pages.
  const uint64_t resets = written_pages::ResetCount();
  const bool trusts_pages = std::exchange(seen_resets_, resets) == resets;
  bool changed = false;
  for (Piece& piece : pieces_) {
    if (piece.tracked) {
      const bool unwritten = written_pages::AreUnwritten(piece.bytes);
      if (unwritten && trusts_pages && written_pages::ResetCount() == seen_resets_) continue;
      if (!unwritten) piece.tracked = written_pages::Reset(piece.bytes);
      if (!unwritten && piece.tracked) ++seen_resets_;
    }
    const uint64_t hash = XXH3_64bits(piece.bytes.data(), piece.bytes.size());
    changed |= std::exchange(piece.hash, hash) != hash;
  }
  return changed;
}

}  // namespace ridgeline
