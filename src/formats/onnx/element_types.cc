#include "formats/onnx/element_types.h"

#include <string_view>
#include <utility>

#include "base/check.h"

namespace ridgeline::onnx {
namespace {

constexpr std::pair<int64_t, std::string_view> kOtherTypes[] = {
    {8, "string"},          {17, "float8e4m3fn"}, {18, "float8e4m3fnuz"}, {19, "float8e5m2"},
    {20, "float8e5m2fnuz"}, {21, "uint4"},        {22, "int4"},           {23, "float4e2m1"},
    {24, "float8e8m0"},     {25, "uint2"},        {26, "int2"},           {27, "float6e2m3"},
    {28, "float6e3m2"},
};

}  // namespace

DataType FindDataType(int64_t onnx_type) {
  const auto type = static_cast<DataType>(onnx_type);
  return std::in_range<uint8_t>(onnx_type) && SizeOf(type) > 0 ? type : DataType::kUndefined;
}

DataType ToDataType(int64_t onnx_type) {
  const DataType type = FindDataType(onnx_type);
  if (type != DataType::kUndefined) return type;
  RIDGELINE_REQUIRE(onnx_type > 0, "it has no element type");
  for (const auto& [number, name] : kOtherTypes) {
    if (number == onnx_type) ThrowUnsupported("element type {} is not supported", name);
  }
  ThrowUnsupported("element type number {} is not supported", onnx_type);
}

}  // namespace ridgeline::onnx
