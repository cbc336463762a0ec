#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <span>

namespace ridgeline {

// A secret is for its owner's eyes alone, and never replaces a file.
enum class FileKind : uint8_t { kOrdinary, kSecret };

// Replaces `path` with the concatenation of `parts`. A reader sees the old file or the whole new
// one. Throws an InvalidError that names the path and the system's reason.
void WriteAtomically(const std::filesystem::path& path,
                     std::initializer_list<std::span<const std::byte>> parts,
                     FileKind kind = FileKind::kOrdinary);

}  // namespace ridgeline
