#include "hls/source.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"
#include "ops/block_function.h"

namespace ridgeline::hls {
namespace {

using enum DataType;

std::string FloatLiteral(float value) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return value < 0 ? "-INFINITY" : "INFINITY";
  const std::string digits = fmt::format("{}", value);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0F" : "F");
}

std::vector<std::string> Literals(const Tensor& values) {
  std::vector<std::string> literals;
  literals.reserve(values.size());
  if (values.type() == kF32) {
    for (const float value : values.ToVector<float>()) literals.push_back(FloatLiteral(value));
    return literals;
  }
  for (const int64_t value : Converted(values, kI64).ToVector<int64_t>()) {
    literals.push_back(value == INT64_MIN ? "INT64_MIN" : std::to_string(value));
  }
  return literals;
}

}  // namespace

std::string_view TypeName(DataType type) {
  static constexpr std::pair<DataType, std::string_view> kNames[] = {
      {kF32, "float"},    {kBool, "bool"},   {kU8, "uint8_t"},  {kI8, "int8_t"},
      {kU16, "uint16_t"}, {kI16, "int16_t"}, {kI32, "int32_t"}, {kI64, "int64_t"}};
  const auto* found =
      std::ranges::find(kNames, type, &std::pair<DataType, std::string_view>::first);
  if (found == std::end(kNames)) ThrowUnsupported("no kernel takes {}", NameOf(type));
  return found->second;
}

std::string Literal(const Tensor& number) { return Literals(number).front(); }

DataType StoredType(const Tensor& values) {
  if (values.type() == kF32) return kF32;
  const auto [low, high] = std::ranges::minmax(Converted(values, kI64).ToVector<int64_t>());
  for (const DataType type : {kI8, kI16, kI32}) {
    const int64_t limit = int64_t{1} << (8 * SizeOf(type) - 1);
    if (low >= -limit && high < limit) return type;
  }
  return kI64;
}

std::string Escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '\\' && c != '"' && c != '?';
    safe += is_plain ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<uint8_t>(c));
  }
  return safe;
}

void Source::Append(std::string_view line) {
  depth_ -= line.starts_with('}') ? 1 : 0;
  body_ += std::string(line.starts_with('#') ? 0 : 2 * depth_, ' ').append(line) + '\n';
  depth_ += line.ends_with('{') ? 1 : 0;
}

std::string Source::Table(std::string_view name, const Tensor& values, int64_t width) {
  std::string table = fmt::format("k{}{}", name, table_count_++);
  const std::vector<std::string> literals = Literals(values);
  const int64_t per_line = width > 0 ? width : 16;
  tables_ += fmt::format("const {} {}{} = {{\n", TypeName(StoredType(values)), table,
                         width > 0 ? fmt::format("[{}][{}]", values.size() / width, width)
                                   : fmt::format("[{}]", values.size()));
  for (int64_t first = 0; first < values.size(); first += per_line) {
    const auto line = std::span(literals).subspan(first, std::min(per_line, values.size() - first));
    const std::string row = fmt::format("{}", fmt::join(line, ", "));
    tables_ += width > 0 ? fmt::format("  {{{}}},\n", row) : fmt::format("  {},\n", row);
  }
  tables_ += "};\n";
  if (width > 0) {
    preamble_ += fmt::format("#pragma HLS ARRAY_RESHAPE variable={} type=complete dim=2\n", table);
  }
  return table;
}

std::string Source::LoadedTable(const Tensor& values, int64_t width) {
  loaded_ = Converted(values, StoredType(values));
  preamble_ += fmt::format(R"(  static {} weights[{}][{}];
#pragma HLS ARRAY_RESHAPE variable=weights type=complete dim=2
#pragma HLS BIND_STORAGE variable=weights type=ram_1p impl=uram
  LoadWeights(memory, weights);
)",
                           TypeName(loaded_.type()), values.size() / width, width);
  return "weights";
}

void Source::AllowManyReads(const std::string& table) {
  preamble_ += fmt::format("#pragma HLS BIND_STORAGE variable={} type=rom_np\n", table);
}

}  // namespace ridgeline::hls
