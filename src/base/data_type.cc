#include "ridgeline/data_type.h"

#include <array>
#include <string>

#include "ridgeline/sequence.h"

namespace ridgeline {
namespace {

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

// By the number of the type.
std::array<std::string, 256> ContainerNames() {
  std::array<std::string, 256> names;
  for (size_t number = 0; number < names.size(); ++number) {
    const auto type = static_cast<DataType>(number);
    const DataType element = ElementTypeOf(type);
    std::string& name = names[number];
    if (IsOptional(type)) name += "optional ";
    if (IsSequence(type)) name += element != DataType::kUndefined ? "sequence of " : "sequence";
    if (element != DataType::kUndefined) name += Describe(element).name;
  }
  return names;
}

}  // namespace

size_t SizeOf(DataType type) { return Describe(type).size; }

std::string_view NameOf(DataType type) {
  if (!IsContainer(type)) return Describe(type).name;
  static const std::array<std::string, 256> kNames = ContainerNames();
  return kNames[static_cast<uint8_t>(type)];
}

}  // namespace ridgeline
