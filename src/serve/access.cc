#include "serve/access.h"

#include <sodium.h>

#include <array>

#include "base/letter_case.h"

namespace ridgeline::serve {
namespace {

std::array<unsigned char, crypto_hash_sha256_BYTES> Digest(std::string_view text) {
  std::array<unsigned char, crypto_hash_sha256_BYTES> digest{};
  crypto_hash_sha256(digest.data(), reinterpret_cast<const unsigned char*>(text.data()),
                     text.size());
  return digest;
}

}  // namespace

bool HasToken(std::string_view authorization, const std::string& token) {
  constexpr std::string_view kScheme = "bearer ";
  if (LowerCase(authorization.substr(0, kScheme.size())) != kScheme) return false;
  return crypto_verify_32(Digest(authorization.substr(kScheme.size())).data(),
                          Digest(token).data()) == 0;
}

bool IsLocalHost(std::string_view host) {
  const std::string name = LowerCase(host.substr(0, host.find(':')));
  const bool is_number = name.find_first_not_of("0123456789.") == std::string::npos;
  return is_number || host.starts_with('[') || name == "localhost";
}

}  // namespace ridgeline::serve
