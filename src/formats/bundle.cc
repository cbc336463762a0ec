#include "formats/bundle.h"

#include <sodium.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/arithmetic.h"
#include "base/check.h"
#include "ridgeline/allocator.h"

namespace ridgeline {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "RIDGE\r\n\x1A";
constexpr uint32_t kEncrypted = 1;

struct Header {
  char magic[8];
  uint32_t format;
  uint32_t flags;
  uint64_t graph_size;
  uint64_t table_size;
  uint64_t weights_size;
  unsigned char nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES];
  // What comes before the tag is authenticated with the contents.
  unsigned char tag[crypto_aead_xchacha20poly1305_ietf_ABYTES];
  unsigned char zeros[40];
  uint64_t checksum;

  size_t WeightsOffset() const {
    return RoundUp(static_cast<int64_t>(graph_size + table_size), kBundleAlignment);
  }
  const unsigned char* data() const { return reinterpret_cast<const unsigned char*>(this); }
};

static_assert(sizeof(Header) == 128 && offsetof(Header, tag) == 64);

uint64_t Checksum(const Header& header, Bytes contents, FunctionRef<void()> release) {
  constexpr size_t kPiece = size_t{16} << 20;
  XXH3_state_t state;
  XXH3_64bits_reset(&state);
  XXH3_64bits_update(&state, &header, offsetof(Header, checksum));
  for (size_t start = 0; start < contents.size(); start += kPiece) {
    XXH3_64bits_update(&state, contents.data() + start, std::min(kPiece, contents.size() - start));
    release();
  }
  return XXH3_64bits_digest(&state);
}

Header ReadHeader(Bytes file) {
  Header header{};
  RIDGELINE_REQUIRE(file.size() >= sizeof(header), "the bundle is cut short, at {} bytes",
                    file.size());
  std::memcpy(&header, file.data(), sizeof(header));
  if (header.format > kBundleFormat) {
    ThrowUnsupported(
        "the bundle is damaged, or of format {} from a newer Ridgeline; this one reads {}",
        header.format, kBundleFormat);
  }
  constexpr uint64_t kMaxSection = uint64_t{1} << 48;
  RIDGELINE_REQUIRE(
      std::max({header.graph_size, header.table_size, header.weights_size}) < kMaxSection,
      "the bundle is damaged: its header has an impossible size");
  const size_t size = sizeof(header) + header.WeightsOffset() + header.weights_size;
  RIDGELINE_REQUIRE(file.size() == size, "the bundle is {} or damaged: it has {} bytes, not {}",
                    file.size() < size ? "cut short" : "too long", file.size(), size);
  return header;
}

std::shared_ptr<const std::byte> Decrypt(const Header& header, Bytes contents,
                                         const ModelSource& source) {
  const std::optional<Key> key = Key::For(source);
  RIDGELINE_REQUIRE(key.has_value(),
                    "the bundle is encrypted; give its key with --key-file, key= or "
                    "RIDGELINE_KEY_FILE");
  const std::shared_ptr<std::byte> block = SystemAllocator()->Allocate(contents.size());
  const std::shared_ptr<std::byte> plain(
      block.get(),
      [block, size = contents.size()](std::byte* data) { sodium_memzero(data, size); });
  const int status = crypto_aead_xchacha20poly1305_ietf_decrypt_detached(
      reinterpret_cast<unsigned char*>(plain.get()), nullptr,
      reinterpret_cast<const unsigned char*>(contents.data()), contents.size(), header.tag,
      header.data(), offsetof(Header, tag), header.nonce, key->data());
  RIDGELINE_REQUIRE(status == 0, "the key is wrong, or the bundle was altered");
  return plain;
}

}  // namespace

bool IsBundle(Bytes file) {
  return std::string_view(reinterpret_cast<const char*>(file.data()), file.size())
      .starts_with(kMagic.substr(0, 5));
}

OpenedBundle OpenBundle(Bytes file, const ModelSource& source, FunctionRef<void()> release) {
  const Header header = ReadHeader(file);
  Bytes contents = file.subspan(sizeof(header));
  RIDGELINE_REQUIRE(Checksum(header, contents, release) == header.checksum,
                    "the bundle is damaged: its checksum does not match");
  RIDGELINE_REQUIRE(header.format == kBundleFormat && header.flags <= kEncrypted,
                    "the bundle is damaged: its header is of no known format");
  OpenedBundle bundle{{header.format, header.flags == kEncrypted, std::ssize(file)}};
  if (bundle.info.encrypted) {
    const std::shared_ptr<const std::byte> plain = Decrypt(header, contents, source);
    contents = {plain.get(), contents.size()};
    bundle.decrypted = plain;
    release();
  }
  bundle.graph = contents.first(header.graph_size);
  bundle.table = {reinterpret_cast<const char*>(contents.data()) + header.graph_size,
                  header.table_size};
  bundle.weights = contents.subspan(header.WeightsOffset());
  return bundle;
}

std::vector<std::byte> MakeBundle(std::string_view graph, std::string_view table,
                                  std::span<const Bytes> weights, const std::optional<Key>& key) {
  Header header{.format = kBundleFormat,
                .flags = key ? kEncrypted : 0,
                .graph_size = graph.size(),
                .table_size = table.size()};
  kMagic.copy(header.magic, sizeof(header.magic));
  for (const Bytes tensor : weights) {
    header.weights_size += RoundUp(std::ssize(tensor), kBundleAlignment);
  }
  std::vector<std::byte> file(sizeof(header) + header.WeightsOffset() + header.weights_size);
  const std::span contents = std::span(file).subspan(sizeof(header));
  graph.copy(reinterpret_cast<char*>(contents.data()), graph.size());
  table.copy(reinterpret_cast<char*>(contents.data()) + graph.size(), table.size());
  std::byte* next = contents.data() + header.WeightsOffset();
  for (const Bytes tensor : weights) {
    std::copy_n(tensor.data(), tensor.size(), next);
    next += RoundUp(std::ssize(tensor), kBundleAlignment);
  }
  if (key) {
    randombytes_buf(header.nonce, sizeof(header.nonce));
    auto* text = reinterpret_cast<unsigned char*>(contents.data());
    crypto_aead_xchacha20poly1305_ietf_encrypt_detached(
        text, header.tag, nullptr, text, contents.size(), header.data(), offsetof(Header, tag),
        nullptr, header.nonce, key->data());
  }
  header.checksum = Checksum(header, contents, [] {});
  std::memcpy(file.data(), &header, sizeof(header));
  return file;
}

}  // namespace ridgeline
