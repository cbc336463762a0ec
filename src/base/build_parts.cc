#include "base/build_parts.h"

#include "base/check.h"

namespace ridgeline {
namespace {

thread_local NeededParts* collecting = nullptr;

std::string FullName(std::string_view name, std::string_view domain) {
  return fmt::format("{}{}{}", domain, domain.empty() ? "" : ".", name);
}

}  // namespace

void ThrowNotBuilt(BuildPart part, std::string_view names) {
  ThrowUnsupported(
      "this small build lacks the {} {}; give the model to `ridgeline inspect --build-config` too, "
      "and build again",
      kBuildPartNames[static_cast<size_t>(part)], names);
}

void RequireBuilt(BuildPart part, std::string_view name, std::string_view domain) {
  if (!IsBuilt(part, name, domain)) ThrowNotBuilt(part, FullName(name, domain));
  if (NeededParts::AreWanted()) {
    collecting->names[static_cast<size_t>(part)].insert(FullName(name, domain));
  }
}

bool NeededParts::AreWanted() { return !kIsSmallBuild && collecting != nullptr; }

NeededParts::NeededParts() { collecting = this; }
NeededParts::~NeededParts() { collecting = nullptr; }

}  // namespace ridgeline
