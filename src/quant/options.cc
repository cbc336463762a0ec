// The options' words, and their checks.
#include "quant/options.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "base/letter_case.h"

namespace ridgeline {
namespace {

size_t PlaceOf(std::string_view option, std::string_view word,
               std::initializer_list<std::string_view> words) {
  const auto* found = std::ranges::find(words, word);
  RIDGELINE_REQUIRE(found != words.end(), "{} cannot be '{}'; use one of {}", option, word,
                    fmt::join(words, ", "));
  return found - words.begin();
}

void RequireBits(const LayerBits& bits) {
  RIDGELINE_REQUIRE(bits.activations == 8 || bits.activations == 16,
                    "activations have 8 or 16 bits, not {}", bits.activations);
  RIDGELINE_REQUIRE(bits.weights == 4 || bits.weights == 8 || bits.weights == 16,
                    "weights have 4, 8 or 16 bits, not {}", bits.weights);
}

}  // namespace

LayerOverride LayerOverride::Parse(std::string pattern, std::string_view bits) {
  constexpr LayerBits kBits[] = {{8, 8},  {16, 16}, {4, 8},  {8, 8},
                                 {16, 8}, {4, 16},  {8, 16}, {16, 16}};
  const size_t place =
      PlaceOf("a layer's bits", bits,
              {"8", "16", "w4a8", "w8a8", "w16a8", "w4a16", "w8a16", "w16a16", "float"});
  return {std::move(pattern),
          place < std::size(kBits) ? std::optional(kBits[place]) : std::nullopt};
}

void QuantizeOptions::SetBits(std::string_view word) {
  const size_t place = PlaceOf("bits", word, {"8", "16", "mixed"});
  bits = place == 1 ? 16 : 8;
  mixed = place == 2;
}

void QuantizeOptions::SetRange(std::string_view word) {
  range = static_cast<Range>(PlaceOf("the range", word, {"min-max", "percentile", "least-error"}));
}

void QuantizeOptions::SetFormat(std::string_view word) {
  format = static_cast<Format>(PlaceOf("the format", word, {"ridge", "onnx"}));
}

void QuantizeOptions::SetFormatFor(const std::filesystem::path& output) {
  format = LowerCase(output.extension().string()) == ".onnx" ? Format::kOnnx : Format::kBundle;
}

namespace quant {

QuantizeOptions Checked(QuantizeOptions options) {
  RequireBits({options.weight_bits.value_or(8), options.bits});
  for (const LayerOverride& entry : options.overrides)
    RequireBits(entry.bits.value_or(LayerBits()));
  RIDGELINE_REQUIRE(options.mixed == options.target_snr.has_value(),
                    "mixed bits and a target SNR go together");
  RIDGELINE_REQUIRE(std::isfinite(options.target_snr.value_or(0)), "the target SNR must be finite");
  if (const std::optional<double> percent = options.percentile) {
    RIDGELINE_REQUIRE(*percent > 50 && *percent <= 100,
                      "the percentile must be over 50 and at most 100, not {}", *percent);
    RIDGELINE_REQUIRE(options.range != QuantizeOptions::Range::kLeastError,
                      "a percentile does not go with the range of least error");
    options.range = QuantizeOptions::Range::kPercentile;
  }
  // Other runtimes fuse a layer only if its activations have one scale.
  if (options.format == QuantizeOptions::Format::kOnnx) options.equalize = false;
  if (!options.progress) options.progress = [](std::string_view, int64_t, int64_t) {};
  return options;
}

std::vector<const LayerOverride*> MatchOverrides(const std::vector<Layer>& layers,
                                                 const QuantizeOptions& options) {
  std::vector<const LayerOverride*> matched(layers.size());
  for (const LayerOverride& entry : options.overrides) {
    const auto matches = [&](const std::string& name) {
      return name == entry.pattern || fnmatch(entry.pattern.c_str(), name.c_str(), 0) == 0;
    };
    bool any = false;
    for (size_t i = 0; i < layers.size(); ++i) {
      if (!matches(layers[i].output->name) &&
          std::ranges::none_of(layers[i].NodeNames(), matches)) {
        continue;
      }
      matched[i] = &entry;
      any = true;
    }
    RIDGELINE_REQUIRE(any, "no layer matches '{}'; the first is '{}'", entry.pattern,
                      layers.front().output->name);
  }
  return matched;
}

}  // namespace quant
}  // namespace ridgeline
