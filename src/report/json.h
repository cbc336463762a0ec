// What the reports in JSON share.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <string>

#include "ridgeline/step_times.h"

namespace ridgeline::report {

using Json = nlohmann::ordered_json;

// Names in a model need not be UTF-8.
inline std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

// JSON has no infinities, and for an SNR their sign matters.
inline Json Number(double value) {
  if (std::isfinite(value)) return value;
  return value > 0 ? "inf" : "-inf";
}

inline Json FromType(DataType type) {
  return type == DataType::kUndefined ? Json() : Json(ridgeline::NameOf(type));
}

inline void AddNode(const NodePlacement& node, Json& json) {
  json.update({{"op", node.op},
               {"device", node.device},
               {"kernel", node.kernel},
               {"nodes", node.nodes},
               {"module", node.module}});
}

inline void AddArithmetic(const Work& work, Json& json) {
  json.update({{"flops", work.flops},
               {"executed_flops", work.executed_flops},
               {"fixed_point_flops", work.fixed_point_flops},
               {"int8_flops", work.int8_flops},
               {"int16_flops", work.int16_flops},
               {"recomputed_flops", work.recomputed_flops},
               {"recomputed_share", work.RecomputedShare()}});
}

}  // namespace ridgeline::report
