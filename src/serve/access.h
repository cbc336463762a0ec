// Who may use the server.
#pragma once

#include <string>
#include <string_view>

namespace ridgeline::serve {

// Whether an Authorization header holds the token. Its time tells nothing about the token.
bool HasToken(std::string_view authorization, const std::string& token);

// Whether a Host header is an address or "localhost". A web page can point a name of its own
// at loopback, and so reach a server that has no token.
bool IsLocalHost(std::string_view host);

}  // namespace ridgeline::serve
