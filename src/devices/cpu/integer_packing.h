// The right-hand operand of an integer product.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "devices/cpu/machine.h"
#include "devices/cpu/simd/integer.h"

namespace ridgeline::cpu {

// Packs matrices of one layout. A packed one is a header, the columns' sums and zero points, and
// then panels of words as for a Packer.
//
// Bytes are stored as int8, with what is left of their zero points kept apart. Halves and words
// have their zero points subtracted.
class IntegerPacker {
 public:
  struct Header {
    float most_squares;  // Of a column of halves.
    bool has_zeros;      // Whether any zero point is left.
    bool fits_bytes;     // Whether the weights surely fit int8.
  };

  // `source` is [columns, depth axes...]. The depth lies in runs of `run_length`, each of which is
  // padded to whole words.
  IntegerPacker(const Machine& machine, const Layout& source, int64_t run_length, RowForm form);

  int64_t words() const { return words_; }  // In a column.
  int64_t run_words() const { return run_words_; }
  // In words, as is the next.
  int64_t size() const { return kHeaderWords + (kColumnRows + words_) * padded_columns_; }
  int64_t scratch_size() const;

  // The columns' zero points have the source's type, and lie `zero_stride` bytes apart.
  void Pack(const std::byte* source, const std::byte* zeros, int64_t zero_stride, int32_t* packed,
            int32_t* scratch) const;

  static const Header& HeaderOf(const int32_t* packed) {
    return *reinterpret_cast<const Header*>(packed);
  }
  template <class Word>
  Word* Sums(Word* packed) const {
    return packed + kHeaderWords;
  }
  template <class Word>
  Word* Zeros(Word* packed) const {
    return Sums(packed) + padded_columns_;
  }
  template <class Word>
  Word* Panel(Word* packed, int64_t column) const {
    return Sums(packed) + kColumnRows * padded_columns_ + column * words_;
  }

 private:
  static constexpr int64_t kHeaderWords = 16;
  static constexpr int64_t kColumnRows = 2;

  const Machine& machine_;
  DataType type_;
  RowForm form_;
  int64_t columns_;
  int64_t padded_columns_;
  int64_t depth_;
  int64_t run_length_;
  int64_t run_words_;
  int64_t words_;
  int64_t column_stride_;
  std::vector<int64_t> run_offsets_;
  std::optional<StridedCopy> gather_;  // Unless each column is dense already.
};

// An element of 8 or 16 bits, which need not be aligned.
int32_t ReadInteger(const std::byte* element, DataType type);

}  // namespace ridgeline::cpu
