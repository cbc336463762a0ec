#include "ridgeline/data_type.h"

#include <array>
#include <string>

#include "base/type_description.h"
#include "ridgeline/sequence.h"

namespace ridgeline {
namespace {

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
