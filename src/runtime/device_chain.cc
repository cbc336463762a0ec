#include "runtime/device_chain.h"

#include <algorithm>
#include <charconv>
#include <string>

#include "base/check.h"
#include "device/without_kernels.h"
#include "runtime/device_registry.h"

namespace ridgeline::runtime {
namespace {

std::string_view Trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

// Keeps its place in the chain, so that the placement says why it got nothing.
class MissingDevice final : public DeviceWithoutKernels {
 public:
  explicit MissingDevice(DeviceInfo info) : info_(std::move(info)) {}

  DeviceInfo Describe() const override { return info_; }
  std::optional<std::string> Decline(const Node& /*node*/) const override {
    return fmt::format("it is missing: {}", info_.missing);
  }

 private:
  DeviceInfo info_;
};

}  // namespace

std::vector<std::string_view> SplitChain(std::string_view text) {
  std::vector<std::string_view> parts;
  size_t start = 0;
  int depth = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    if (i < text.size()) depth += text[i] == '(' ? 1 : text[i] == ')' ? -1 : 0;
    if (i < text.size() && (text[i] != ',' || depth > 0)) continue;
    parts.push_back(Trimmed(text.substr(start, i - start)));
    start = i + 1;
  }
  RIDGELINE_REQUIRE(depth == 0, "the brackets in '{}' do not match", text);
  return parts;
}

DeviceRequest ParseRequest(std::string_view text) {
  DeviceRequest request;
  const size_t bracket = text.find('(');
  if (bracket != std::string_view::npos && text.ends_with(')')) {
    for (const std::string_view option :
         SplitChain(text.substr(bracket + 1, text.size() - bracket - 2))) {
      if (option.empty()) continue;
      const size_t equals = option.find('=');
      RIDGELINE_REQUIRE(equals != std::string_view::npos, "the device option '{}' is not KEY=VALUE",
                        option);
      request.options[std::string(Trimmed(option.substr(0, equals)))] =
          Trimmed(option.substr(equals + 1));
    }
    text = Trimmed(text.substr(0, bracket));
  }
  const size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && text.find('/', colon) == std::string_view::npos) {
    const char* last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data() + colon + 1, last, request.index);
    RIDGELINE_REQUIRE(error == std::errc() && end == last && request.index >= 0,
                      "there is no device '{}'; an index is a whole number from 0", text);
    text = text.substr(0, colon);
  }
  request.kind = text;
  return request;
}

DeviceChain OpenDevices(std::string_view names, const DeviceResources& resources, bool strict) {
  DeviceChain chain;
  bool any_present = false;
  for (const std::string_view entry : SplitChain(names)) {
    const DeviceRequest request = ParseRequest(entry);
    try {
      chain.push_back(OpenDevice(request, resources));
      any_present = true;
    } catch (const UnsupportedError& error) {
      chain.push_back(std::make_unique<MissingDevice>(
          DeviceInfo{.name = request.Name(), .missing = error.what()}));
    }
  }
  const DeviceInfo first = chain.front()->Describe();
  if (!first.missing.empty() && (strict || !any_present)) {
    ThrowUnsupported("device '{}' is missing: {}", first.name, first.missing);
  }
  const auto has = [&](std::string_view name) {
    return std::ranges::any_of(chain,
                               [&](const auto& device) { return device->Describe().name == name; });
  };
  if (has("reference")) return chain;
  if (!has("cpu")) chain.push_back(OpenDevice({"cpu"}, resources));
  chain.push_back(OpenDevice({"reference"}, resources));
  return chain;
}

const Device& FirstPresent(const DeviceChain& chain) {
  return **std::ranges::find_if(chain, [](const auto& device) {
    return dynamic_cast<const MissingDevice*>(device.get()) == nullptr;
  });
}

const Device& HostCopier(const DeviceChain& chain) {
  return **std::ranges::find_if(chain, [](const auto& device) {
    const std::string name = device->Describe().name;
    return name == "cpu" || name == "reference";
  });
}

Delegates DelegatesOf(const DeviceChain& chain, bool strict) {
  Delegates delegates{.strict = strict};
  bool after_kernels = false;
  for (const auto& device : std::span(chain).first(strict ? 1 : chain.size())) {
    if (const Delegate* delegate = device->AsDelegate()) {
      delegates.entries.push_back({delegate, device->Describe().name, after_kernels});
    }
    after_kernels |= dynamic_cast<const DeviceWithoutKernels*>(device.get()) == nullptr;
  }
  return delegates;
}

}  // namespace ridgeline::runtime
