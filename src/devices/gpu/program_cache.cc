#include "devices/gpu/program_cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdlib>

#include "base/atomic_write.h"
#include "base/check.h"
#include "base/mapped_file.h"

namespace ridgeline::gpu {
namespace {

namespace fs = std::filesystem;

std::string Digest(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

fs::path Folder() {
  if (const char* given = std::getenv("RIDGELINE_CACHE_DIR")) return given;
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache != '\0') return fs::path(cache) / "ridgeline";
  const char* home = std::getenv("HOME");
  return home != nullptr ? fs::path(home) / ".cache" / "ridgeline" : fs::path();
}

}  // namespace

ProgramFile::ProgramFile(const std::string& compiler, const std::string& source) : source_(source) {
  if (const fs::path folder = Folder(); !folder.empty()) stem_ = folder / Digest(compiler + source);
}

// The binary comes after its own digest.
std::optional<std::string> ProgramFile::Read() const {
  if (stem_.empty()) return std::nullopt;
  try {
    const MappedFile file(stem_.string() + ".bin");
    const std::string_view text(reinterpret_cast<const char*>(file.bytes().data()),
                                file.bytes().size());
    const std::string_view binary = text.substr(std::min(text.size(), Digest("").size()));
    if (text.starts_with(Digest(binary))) return std::string(binary);
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void ProgramFile::Write(const std::string& binary) const {
  if (stem_.empty()) return;
  const auto bytes = [](const std::string& text) { return std::as_bytes(std::span(text)); };
  std::error_code ignored;
  fs::create_directories(stem_.parent_path(), ignored);
  try {
    WriteAtomically(stem_.string() + ".c", {bytes(source_)});
    WriteAtomically(stem_.string() + ".bin", {bytes(Digest(binary)), bytes(binary)});
  } catch (const Error&) {
    return;
  }
}

}  // namespace ridgeline::gpu
