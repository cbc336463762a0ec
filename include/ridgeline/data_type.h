/// @file
/// Element types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace ridgeline {

/// The type of a tensor's elements, numbered as in ONNX. A bool is one byte, 0 or 1.
enum class DataType : uint8_t {
  kUndefined = 0,
  kF32 = 1,
  kU8 = 2,
  kI8 = 3,
  kU16 = 4,
  kI16 = 5,
  kI32 = 6,
  kI64 = 7,
  kBool = 9,
  kF16 = 10,
  kF64 = 11,
  kU32 = 12,
  kU64 = 13,
  kC64 = 14,   ///< Two float32, the real part first.
  kC128 = 15,  ///< Two float64.
  kBF16 = 16,
};

constexpr bool IsComplex(DataType type) {
  return type == DataType::kC64 || type == DataType::kC128;
}

/// The type of a complex type's parts; any other type itself.
constexpr DataType PartTypeOf(DataType type) {
  return type == DataType::kC64 ? DataType::kF32 : type == DataType::kC128 ? DataType::kF64 : type;
}

/// Bytes in one element.
size_t SizeOf(DataType type);

/// The type's NumPy name, such as "float32".
std::string_view NameOf(DataType type);

/// The DataType of the C++ type `T`. ridgeline/calculator.h adds std::complex.
template <class T>
inline constexpr DataType kDataTypeOf = DataType::kUndefined;
/// @cond
template <>
inline constexpr DataType kDataTypeOf<float> = DataType::kF32;
template <>
inline constexpr DataType kDataTypeOf<double> = DataType::kF64;
template <>
inline constexpr DataType kDataTypeOf<bool> = DataType::kBool;
template <>
inline constexpr DataType kDataTypeOf<int8_t> = DataType::kI8;
template <>
inline constexpr DataType kDataTypeOf<int16_t> = DataType::kI16;
template <>
inline constexpr DataType kDataTypeOf<int32_t> = DataType::kI32;
template <>
inline constexpr DataType kDataTypeOf<int64_t> = DataType::kI64;
template <>
inline constexpr DataType kDataTypeOf<uint8_t> = DataType::kU8;
template <>
inline constexpr DataType kDataTypeOf<uint16_t> = DataType::kU16;
template <>
inline constexpr DataType kDataTypeOf<uint32_t> = DataType::kU32;
template <>
inline constexpr DataType kDataTypeOf<uint64_t> = DataType::kU64;
/// @endcond

}  // namespace ridgeline
