// The .ridge container. docs/bundles.md gives its layout.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "formats/key.h"

namespace ridgeline {

using Bytes = std::span<const std::byte>;

inline constexpr uint32_t kBundleFormat = 1;

// Of the weights in the file, and of each tensor among them.
inline constexpr int64_t kBundleAlignment = 64;

bool IsBundle(Bytes file);

struct OpenedBundle {
  BundleInfo info;
  Bytes graph;
  std::string_view table;
  Bytes weights;
  std::shared_ptr<const void> decrypted;  // Holds those three, unless they lie in the file.
};

// Checks the whole file, calling `release` now and then to let go of the pages read so far.
OpenedBundle OpenBundle(Bytes file, const ModelSource& source, FunctionRef<void()> release);

// Each of `weights` starts on the next multiple of the alignment.
std::vector<std::byte> MakeBundle(std::string_view graph, std::string_view table,
                                  std::span<const Bytes> weights, const std::optional<Key>& key);

}  // namespace ridgeline
