// The innermost loops of 16-bit block fixed point, which devices/cpu/fixed_point.h describes.
//
// A word holds two neighbouring steps of the depth. Words are stored as floats, so that both
// arithmetics share their panels' loop and allocators.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

#include "base/arithmetic.h"
#include "devices/cpu/simd/simd.h"

namespace ridgeline::cpu {

// The most depth under one scale. Noise grows with its square root.
inline constexpr int64_t kMaxFixedDepth = 1536;

// The depth is padded to whole sets of this many words. Where products are paired, the first two
// words of each set are the pair.
inline constexpr int64_t kSetWords = 4;

constexpr int64_t FixedWords(int64_t depth) { return RoundUp(depth, 2 * kSetWords) / 2; }

// A quantised panel is a series of strips, each two vectors wide but perhaps the last. A strip's
// rows are its columns' starts, their scales, and then the words.
inline constexpr int64_t kStripVectors = 2;
inline constexpr int64_t kStripHeaderRows = 2;

constexpr int64_t FixedColumnSize(int64_t depth) { return kStripHeaderRows + FixedWords(depth); }

// The elements that were taken out of a row, to be multiplied in f32.
struct Outliers {
  static constexpr int kCapacity = 20;

  int32_t count;
  uint16_t steps[kCapacity];
  float values[kCapacity];
};

// Quantised rows of `a`. Each is cut into chunks of one vector, stored [chunk][row][word], so that
// one register addresses all the rows of a tile.
struct FixedRows {
  // The floats of memory that they need.
  static int64_t Size(int64_t lanes, int64_t rows, int64_t depth) {
    return HeaderSize(lanes, rows) +
           RoundUp(RoundUp(FixedWords(depth), lanes) * (rows | 1), kLineFloats);
  }

  FixedRows() = default;
  FixedRows(int64_t lanes, int64_t rows, float* memory)
      : scales(memory),
        starts(memory + rows + lanes),
        outliers(reinterpret_cast<Outliers*>(starts + rows + lanes)),
        words(memory + HeaderSize(lanes, rows)),
        chunk_stride((rows | 1) * lanes) {}

  // Those from row `first` on.
  FixedRows From(int64_t lanes, int64_t first) const {
    FixedRows rest = *this;
    rest.scales += first;
    rest.starts += first;
    rest.outliers += first;
    rest.words += first * lanes;
    return rest;
  }

  // What a row's integers stand for: negated if it has outliers, and NaN if it must run in f32.
  float* scales;
  float* starts;  // An int32 that each of its sums begins with.
  Outliers* outliers;
  float* words;
  int64_t chunk_stride;  // An odd count of rows keeps the chunks out of each other's cache sets.

 private:
  static int64_t HeaderSize(int64_t lanes, int64_t rows) {
    return RoundUp(2 * (rows + lanes) + rows * int64_t{sizeof(Outliers) / sizeof(float)},
                   kLineFloats);
  }
};

// A PanelProduct whose `b` is a quantised panel. It has no segments or `a_rows` of its own.
struct FixedProduct : PanelProduct {
  FixedRows a;
  RowBlock source;                   // What `a` was made from. The guard reads it again.
  int64_t remainder_offset;          // From each word of `b` to that of its remainders.
  std::atomic<int64_t>* recomputed;  // The guard adds the multiply-adds that it repeats.
};

// One way to multiply words, and the quantisers that go with it.
struct FixedKernels {
  std::string_view name;
  int64_t tile_rows;
  int64_t tile_columns;
  double speed;           // Of its inner loop, as a multiple of plain f32's.
  double executed_share;  // Of the multiplications; pairing saves the rest.

  // From a packed f32 panel, with row k divided by factors[k]. Returns false, leaving nothing of
  // use, if a weight is not finite or is huge.
  bool (*quantize_panel)(const float* panel, int64_t depth, int64_t columns, const float* factors,
                         float* words, float* remainders);
  // May overwrite the scales and starts of the rows that follow.
  void (*quantize_rows)(const RowBlock& block, const FixedRows& rows);
  // The same for rows that are meant to be ruled by a few values, such as attention's weights.
  void (*quantize_peaked_rows)(const RowBlock& block, const FixedRows& rows);
  // For any number of columns whose strips follow one another.
  void (*multiply_panel)(const FixedProduct& product);
};

}  // namespace ridgeline::cpu
