// A key file is one line: a prefix and 64 hexadecimal digits.
#include "formats/key.h"

#include <sodium.h>

#include <cstdlib>

#include "base/atomic_write.h"
#include "formats/decode_file.h"

namespace ridgeline {
namespace {

constexpr std::string_view kPrefix = "ridgeline-key-1:";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr const char* kSpace = " \t\r\n";

void StartSodium() { RIDGELINE_REQUIRE(sodium_init() >= 0, "libsodium cannot start"); }

}  // namespace

Key::Key(std::string_view text) {
  StartSodium();
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  size_t length = 0;
  const bool good = text.starts_with(kPrefix) &&
                    sodium_hex2bin(bytes_.data(), bytes_.size(), text.data() + kPrefix.size(),
                                   text.size() - kPrefix.size(), kSpace, &length, nullptr) == 0;
  RIDGELINE_REQUIRE(good && length == bytes_.size(),
                    "the key is not the contents of a file that `ridgeline keygen` wrote");
}

Key::~Key() { sodium_memzero(bytes_.data(), bytes_.size()); }

std::optional<Key> Key::For(const ModelSource& source) {
  if (source.key) return Key(*source.key);
  const char* path = std::getenv("RIDGELINE_KEY_FILE");
  if (path == nullptr || *path == '\0') return std::nullopt;
  try {
    return Key(ReadKeyFile(path));
  } catch (const Error&) {
    RethrowWithContext("RIDGELINE_KEY_FILE");
  }
}

bool IsKeyFile(std::span<const std::byte> contents) {
  const std::string_view text(reinterpret_cast<const char*>(contents.data()), contents.size());
  return text.substr(0, 2 * kPrefix.size()).find(kPrefix) != std::string_view::npos;
}

std::string ReadKeyFile(const std::filesystem::path& path) {
  RIDGELINE_REQUIRE(path.native().find(kPrefix) == std::string::npos,
                    "a key was given in place of the name of its file");
  return DecodeFile(path, [](std::string_view text) {
    const Key checked(text);
    return std::string(text);
  });
}

void GenerateKeyFile(const std::filesystem::path& path) {
  StartSodium();
  unsigned char key[crypto_aead_xchacha20poly1305_ietf_KEYBYTES];
  crypto_aead_xchacha20poly1305_ietf_keygen(key);
  char line[2 * sizeof(key) + 1];
  sodium_bin2hex(line, sizeof(line), key, sizeof(key));
  line[2 * sizeof(key)] = '\n';
  WriteAtomically(path, {std::as_bytes(std::span(kPrefix)), std::as_bytes(std::span(line))},
                  FileKind::kSecret);
}

}  // namespace ridgeline
