/// @file
/// Noticing that memory has changed, whoever wrote to it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ridgeline {

/// Compares a 64-bit hash of each region. Where Linux tracks written pages (6.7 or later, with
/// `userfaultfd` allowed), it reads only what may have been written. For one thread at a time.
class MemoryWatch {
 public:
  /// The regions must be readable during each call, but need not be between calls.
  explicit MemoryWatch(const std::vector<std::span<const std::byte>>& regions);

  /// Whether any byte differs from what it was at the last call, or at first.
  bool Changed();

 private:
  struct Piece {
    std::span<const std::byte> bytes;
    bool tracked = false;
    uint64_t hash = 0;
  };

  std::vector<Piece> pieces_;
  uint64_t seen_resets_ = 0;
};

}  // namespace ridgeline
