#include "mutate_message.h"

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <vector>

namespace ridgeline::fuzz {
namespace {

int64_t AwkwardNumber(std::minstd_rand& random) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  const auto small = static_cast<int64_t>(random() % 24) - 4;
  const int64_t power = int64_t{1} << random() % 63;
  const int64_t choices[] = {0, 1, small, small, small, power, power - 1, -power, kMost, ~kMost};
  return choices[random() % std::size(choices)];
}

// Empty unless it is a message.
std::vector<std::string_view> FieldsOf(std::string_view message) {
  std::vector<std::string_view> fields;
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    for (; reader.next(); message.remove_prefix(fields.back().size())) {
      reader.skip();
      fields.push_back(message.substr(0, message.size() - reader.length()));
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

std::string MutateField(std::string_view field, std::minstd_rand& random) {
  constexpr float kFloats[] = {0, -1, 1e-30F, 0.3F, 7, 1e30F, HUGE_VALF, -HUGE_VALF, NAN};
  protozero::pbf_reader reader(field.data(), field.size());
  reader.next();
  std::string changed;
  protozero::pbf_writer writer(changed);
  if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
    const uint32_t number = reader.tag();
    writer.add_bytes(number, MutateMessage(reader.get_bytes(), random));
  } else if (reader.wire_type() == protozero::pbf_wire_type::fixed32) {
    writer.add_float(reader.tag(), kFloats[random() % std::size(kFloats)]);
  } else {
    writer.add_int64(reader.tag(), AwkwardNumber(random));
  }
  return changed;
}

}  // namespace

std::string MutateMessage(std::string_view message, std::minstd_rand& random) {
  const std::vector<std::string_view> fields = FieldsOf(message);
  std::string changed(message);
  if (fields.empty()) {
    const int64_t number = AwkwardNumber(random);
    if (!changed.empty() && changed.size() % 8 == 0) {
      std::memcpy(&changed[random() % changed.size() / 8 * 8], &number, 8);
    } else if (!changed.empty()) {
      changed[random() % changed.size()] = static_cast<char>(random());
    }
    return changed;
  }
  std::vector<double> weights;
  weights.reserve(fields.size());
  for (const std::string_view field : fields) weights.push_back(std::sqrt(field.size()));
  const std::string_view field =
      fields[std::discrete_distribution<size_t>(weights.begin(), weights.end())(random)];
  const uint64_t way = random() % 32;
  return changed.replace(field.data() - message.data(), field.size(),
                         way == 0   ? ""
                         : way == 1 ? std::string(field) + std::string(field)
                                    : MutateField(field, random));
}

}  // namespace ridgeline::fuzz
