// What a small build may leave out. docs/small-builds.md is the guide.
//
// Code that only one part needs goes behind `if constexpr (IsBuilt(...))`, or in a table that goes
// through kKeptRows, so that the linker drops it. Loading a model calls RequireBuilt on each part
// that it needs, which both refuses it in a small build and tells `inspect --build-config`.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>

namespace ridgeline {

enum class BuildPart : uint8_t {
  kOperator,
  kKernel,
  kFunction,
  kType,
  kPass,
  kDevice,
  kSimd,
  kFeature,
  kSpeedup
};

inline constexpr std::string_view kBuildPartNames[] = {
    "operator", "kernel",          "function", "type",   "pass",
    "device",   "instruction_set", "feature",  "speedup"};

#ifdef RIDGELINE_BUILT_PARTS
inline constexpr bool kIsSmallBuild = true;
inline constexpr std::string_view kBuiltParts = RIDGELINE_BUILT_PARTS;  // " kernel:conv type:int8 "
#else
inline constexpr bool kIsSmallBuild = false;
inline constexpr std::string_view kBuiltParts;
#endif

// An operator outside the default domain has that and a dot before its name.
constexpr bool IsBuilt(BuildPart part, std::string_view name, std::string_view domain = {}) {
  const auto take = [](std::string_view& text, std::string_view start) {
    if (!text.starts_with(start)) return false;
    text.remove_prefix(start.size());
    return true;
  };
  for (size_t i = 0; i < kBuiltParts.size(); i = kBuiltParts.find(' ', i + 1)) {
    std::string_view rest = kBuiltParts.substr(i + 1);
    if (take(rest, kBuildPartNames[static_cast<size_t>(part)]) && take(rest, ":") &&
        (domain.empty() || (take(rest, domain) && take(rest, "."))) && take(rest, name) &&
        take(rest, " ")) {
      return true;
    }
  }
  return !kIsSmallBuild;
}

constexpr bool HasKernel(std::string_view name) { return IsBuilt(BuildPart::kKernel, name); }
constexpr bool HasFeature(std::string_view name) { return IsBuilt(BuildPart::kFeature, name); }
// A speedup has a slower way to fall back on.
constexpr bool HasSpeedup(std::string_view name) { return IsBuilt(BuildPart::kSpeedup, name); }

[[noreturn]] void ThrowNotBuilt(BuildPart part, std::string_view names);

void RequireBuilt(BuildPart part, std::string_view name, std::string_view domain = {});

// The rows of a table that `kKeep` accepts.
template <const auto& kTable, auto kKeep>
inline constexpr auto kKeptRows = [] {
  std::array<std::remove_cvref_t<decltype(kTable[0])>, std::ranges::count_if(kTable, kKeep)> rows{};
  std::ranges::copy_if(kTable, rows.begin(), kKeep);
  return rows;
}();

// While it lives, it collects what this thread requires.
struct NeededParts {
  NeededParts();
  ~NeededParts();
  NeededParts(const NeededParts&) = delete;
  NeededParts& operator=(const NeededParts&) = delete;

  static bool AreWanted();

  std::array<std::set<std::string>, std::size(kBuildPartNames)> names;
};

}  // namespace ridgeline
