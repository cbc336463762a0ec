// From a DataType to a C++ type:
//
//   Dispatch(NumberTypes(), x.type(), [&]<class T>() { Sum(x.data<T>(), x.size()); });
#pragma once

#include <cstdint>

#include "base/build_parts.h"
#include "base/check.h"
#include "base/half.h"
#include "base/type_description.h"
#include "ridgeline/data_type.h"

namespace ridgeline {

template <class... Types>
struct TypeList {
  static constexpr bool Contains(DataType type) { return ((type == kDataTypeOf<Types>) || ...); }

  template <class... More>
  using With = TypeList<Types..., More...>;
};

using FloatTypes = TypeList<float, double>;
using HalfTypes = TypeList<Float16, BFloat16>;
using IntegerTypes =
    TypeList<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>;
using NumberTypes = IntegerTypes::With<float, double>;
using AllTypes = NumberTypes::With<bool, Float16, BFloat16>;

constexpr bool IsFloat(DataType type) {
  return FloatTypes::Contains(type) || HalfTypes::Contains(type);
}

// Kernels also use the unsigned types for the bits of others.
template <class T>
inline constexpr bool kHasType = [] {
  for (int number = 0; number <= static_cast<int>(DataType::kBF16); ++number) {
    const auto [name, size] = Describe(static_cast<DataType>(number));
    const bool serves = static_cast<DataType>(number) == kDataTypeOf<T> ||
                        (std::is_unsigned_v<T> && size == sizeof(T));
    if (serves && IsBuilt(BuildPart::kType, name)) return true;
  }
  return false;
}();

// Returns function<T>() for the T that `type` names. Throws if the list lacks it, or if a small
// build does and it is not `Always`.
template <class Always = void, class First, class... Rest, class Function>
auto Dispatch(TypeList<First, Rest...> /*types*/, DataType type, const Function& function)
    -> decltype(function.template operator()<First>()) {
  if constexpr (sizeof...(Rest) > 0) {
    if (type != kDataTypeOf<First>) return Dispatch<Always>(TypeList<Rest...>(), type, function);
  } else {
    if (type != kDataTypeOf<First>) ThrowUnsupported("type {} is not supported here", NameOf(type));
  }
  if constexpr (kHasType<First> || std::is_same_v<First, Always>) {
    return function.template operator()<First>();
  } else {
    ThrowNotBuilt(BuildPart::kType, NameOf(type));
  }
}

}  // namespace ridgeline
