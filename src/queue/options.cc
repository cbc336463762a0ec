#include "queue/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdio>
#include <span>

#include "base/check.h"
#include "runtime/device_chain.h"

namespace ridgeline::queue {
namespace {

constexpr std::array<std::string_view, 4> kComponents = {"device", "model", "queue", "memory"};
constexpr std::array<std::string_view, 5> kLevels = {"off", "error", "warning", "info", "debug"};

struct Setting {
  size_t OneOf(std::span<const std::string_view> choices) const {
    const auto found = std::ranges::find(choices, value);
    RIDGELINE_REQUIRE(found != choices.end(), "option '{}' must be one of {}, not '{}'", key,
                      fmt::join(choices, ", "), value);
    return found - choices.begin();
  }

  // K, M and G, perhaps with "iB", are powers of 1024.
  int64_t Number(int64_t least, int64_t most) const {
    int64_t number = 0;
    const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
    std::string_view unit(end, value.end());
    if (unit.size() == 3 && unit.ends_with("iB")) unit.remove_suffix(2);
    const int shift = unit.empty()  ? 0
                      : unit == "K" ? 10
                      : unit == "M" ? 20
                      : unit == "G" ? 30
                                    : -1;
    RIDGELINE_REQUIRE(error == std::errc() && shift >= 0 && number >= 0 &&
                          number <= most >> shift && number << shift >= least,
                      "option '{}' must be a number from {} to {}, not '{}'", key, least, most,
                      value);
    return number << shift;
  }

  bool Flag() const { return Number(0, 1) == 1; }

  std::string_view key;
  std::string_view value;
};

bool ApplyToMemory(const Setting& setting, Options& options) {
  constexpr std::string_view kModes[] = {"lowest", "largest"};
  if (setting.key == "ocm_alloc_mode") {
    options.largest_slot = setting.OneOf(kModes) == 1;
  } else if (setting.key == "ocm_page_size") {
    options.page_bytes = setting.Number(1024, 16384);
    RIDGELINE_REQUIRE(std::has_single_bit(options.page_bytes),
                      "option 'ocm_page_size' must be 1, 2, 4, 8 or 16 KiB, not '{}'",
                      setting.value);
  } else if (setting.key == "ocm_tiles") {
    options.tiles = setting.Number(1, 64);
  } else if (setting.key == "ocm_tile_size") {
    options.tiles_grow = setting.value == "fit";
    options.tile_bytes = options.tiles_grow ? 0 : setting.Number(1024, int64_t{1} << 36);
  } else {
    return false;
  }
  return true;
}

bool ApplyToLog(const Setting& setting, Log& log) {
  bool is_known = false;
  for (size_t i = 0; i < kComponents.size(); ++i) {
    if (setting.key != "log_level" && setting.key != fmt::format("log_level.{}", kComponents[i]))
      continue;
    log.levels[i] = static_cast<Level>(setting.OneOf(kLevels));
    is_known = true;
  }
  return is_known;
}

void Apply(const Setting& setting, Options& options, std::vector<std::string>& chain) {
  if (setting.key == "max_qps") {
    options.max_queue_pairs = static_cast<int>(setting.Number(1, 256));
  } else if (setting.key == "hw_queue_lock") {
    options.lock_queues = setting.Flag();
  } else if (setting.key == "cache_model_data") {
    options.warm_up = setting.Flag();
  } else if (setting.key == "enable_dpe_warnings") {
    options.only_warn = setting.Flag();
  } else if (setting.key == "poll_us") {
    options.poll_microseconds = setting.Number(0, 1'000'000'000);
  } else if (setting.key == "fw_path") {
    RIDGELINE_REQUIRE(!setting.value.empty(), "option 'fw_path' is empty");
    const bool has_folder = setting.value.find('/') != std::string_view::npos;
    chain.insert(chain.begin(), fmt::format("{}{}", has_folder ? "" : "./", setting.value));
  } else {
    RIDGELINE_REQUIRE(ApplyToMemory(setting, options) || ApplyToLog(setting, options.log),
                      "there is no option '{}'", setting.key);
  }
}

}  // namespace

void Log::Write(Component component, Level level, const std::string& message) {
  const std::string line =
      fmt::format("ridgeline {} {}: {}\n", kComponents[static_cast<size_t>(component)],
                  kLevels[static_cast<size_t>(level)], Printable(message));
  std::fputs(line.c_str(), stderr);
}

Options Options::Parse(std::string_view text) {
  Options options;
  std::vector<std::string> chain;
  for (const std::string_view entry : runtime::SplitChain(text)) {
    const size_t equals = entry.find('=');
    if (equals < entry.find('(')) {
      Apply({entry.substr(0, equals), entry.substr(equals + 1)}, options, chain);
    } else if (!entry.empty()) {
      chain.emplace_back(entry);
    }
  }
  RIDGELINE_REQUIRE(options.tile_bytes % options.page_bytes == 0,
                    "option 'ocm_tile_size' must be a multiple of the page size, {}",
                    options.page_bytes);
  options.chain = chain.empty() ? "cpu" : fmt::format("{}", fmt::join(chain, ","));
  return options;
}

}  // namespace ridgeline::queue
