#pragma once

#include "ridgeline/data_type.h"

namespace ridgeline {

struct TypeDescription {
  std::string_view name;
  size_t size;
};

constexpr TypeDescription Describe(DataType type) {
  switch (type) {
    case DataType::kF32:
      return {"float32", 4};
    case DataType::kF64:
      return {"float64", 8};
    case DataType::kF16:
      return {"float16", 2};
    case DataType::kBF16:
      return {"bfloat16", 2};
    case DataType::kC64:
      return {"complex64", 8};
    case DataType::kC128:
      return {"complex128", 16};
    case DataType::kBool:
      return {"bool", 1};
    case DataType::kI8:
      return {"int8", 1};
    case DataType::kI16:
      return {"int16", 2};
    case DataType::kI32:
      return {"int32", 4};
    case DataType::kI64:
      return {"int64", 8};
    case DataType::kU8:
      return {"uint8", 1};
    case DataType::kU16:
      return {"uint16", 2};
    case DataType::kU32:
      return {"uint32", 4};
    case DataType::kU64:
      return {"uint64", 8};
    case DataType::kUndefined:
      break;
  }
  return {"undefined", 0};
}

}  // namespace ridgeline
