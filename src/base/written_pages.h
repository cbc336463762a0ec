// Linux's record of which pages this process has written, as PAGEMAP_SCAN(2const) describes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace ridgeline::written_pages {

using Bytes = std::span<const std::byte>;

// The whole pages of `bytes`.
Bytes Within(Bytes bytes);

// The mappings that another process may write, unseen.
std::vector<Bytes> SharedMappings();

// Marks whole pages as unwritten. Returns false if the kernel does not track them.
bool Reset(Bytes pages);

// Whether they are tracked, and none has been written since its last Reset.
bool AreUnwritten(Bytes pages);

// Grows with every Reset that may hide a write from someone else.
uint64_t ResetCount();

}  // namespace ridgeline::written_pages
