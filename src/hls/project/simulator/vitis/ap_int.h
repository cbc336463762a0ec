// As much of Vitis's ap_uint as the kernels use: fields of whole bytes, up to 64 bits.
#pragma once

#include <cstdint>
#include <cstring>

// NOLINTBEGIN(readability-identifier-naming)
template <int kBits>
class ap_uint {
 public:
  template <class Byte>
  struct Field {
    uint64_t to_uint64() const {
      uint64_t value = 0;
      std::memcpy(&value, bytes, count);
      return value;
    }
    Field& operator=(uint64_t value) {
      std::memcpy(bytes, &value, count);
      return *this;
    }

    Byte* bytes;
    int count;
  };

  ap_uint(int value = 0) { std::memset(bytes_, value, sizeof(bytes_)); }  // 0 or -1.

  Field<uint8_t> range(int high, int low) { return {bytes_ + low / 8, (high + 1 - low) / 8}; }
  Field<const uint8_t> range(int high, int low) const {
    return {bytes_ + low / 8, (high + 1 - low) / 8};
  }

 private:
  uint8_t bytes_[(kBits + 7) / 8];
};
// NOLINTEND(readability-identifier-naming)
