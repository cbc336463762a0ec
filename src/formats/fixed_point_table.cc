#include "formats/fixed_point_table.h"

#include <nlohmann/json.hpp>

#include "base/check.h"

namespace ridgeline {

using Json = nlohmann::json;

std::string ToJson(const FixedPointTable& table) {
  Json json = Json::object();
  for (const auto& [name, format] : table) {
    json[name] = {
        {"integers", format.integers}, {"bits", format.bits},
        {"signed", format.is_signed},  {"axis", format.axis ? Json(*format.axis) : Json()},
        {"radix", format.radix},       {"scale", format.scale}};
  }
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

FixedPointTable ReadTable(std::string_view text) {
  FixedPointTable table;
  if (text.empty()) return table;
  try {
    const Json json = Json::parse(text);
    for (const auto& [name, entry] : json.get_ref<const Json::object_t&>()) {
      FixedPointFormat& format = table[name];
      entry.at("integers").get_to(format.integers);
      entry.at("bits").get_to(format.bits);
      entry.at("signed").get_to(format.is_signed);
      if (!entry.at("axis").is_null()) format.axis = entry.at("axis").get<int64_t>();
      entry.at("radix").get_to(format.radix);
      entry.at("scale").get_to(format.scale);
      RIDGELINE_REQUIRE(!format.radix.empty() && format.radix.size() == format.scale.size(),
                        "the fixed-point table does not give '{}' a scale for each radix", name);
    }
  } catch (const Json::exception& error) {
    ThrowInvalid("the fixed-point table is malformed: {}", error.what());
  }
  return table;
}

}  // namespace ridgeline
