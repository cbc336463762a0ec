// Transposition of elements of any size, which need not be aligned.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/transpose.cc"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include <bit>

#include "devices/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

// to[column][row] = from[row][column]. Steps count bytes.
struct Block {
  const std::byte* from;
  int64_t from_step;
  std::byte* to;
  int64_t to_step;
  int64_t rows;
  int64_t columns;
};

template <class T>
void TransposeSingly(Block block) {
  int64_t from_steps[] = {block.from_step, sizeof(T)};
  int64_t to_steps[] = {sizeof(T), block.to_step};
  if (block.rows > block.columns) {
    std::swap(block.rows, block.columns);
    std::swap(from_steps[0], from_steps[1]);
    std::swap(to_steps[0], to_steps[1]);
  }
  for (int64_t outer = 0; outer < block.rows; ++outer) {
    for (int64_t inner = 0; inner < block.columns; ++inner) {
      std::memcpy(block.to + outer * to_steps[0] + inner * to_steps[1],
                  block.from + outer * from_steps[0] + inner * from_steps[1], sizeof(T));
    }
  }
}

// The transposes between kWays planes and their interleaved form, as of an image's colours. The
// last vector overlaps its neighbour.
template <class T, int kWays, bool kInterleave>
void Weave(const Block block) {
  const hn::ScalableTag<T> tag;
  const auto lanes = static_cast<int64_t>(hn::MaxLanes(tag));
  const int64_t count = kInterleave ? block.columns : block.rows;
  for (int64_t next = 0; next < count; next += lanes) {
    const int64_t i = std::min(next, count - lanes);
    hn::Vec<decltype(tag)> planes[3];
    if constexpr (kInterleave) {
      RIDGELINE_UNROLL
      for (int way = 0; way < kWays; ++way) {
        planes[way] =
            hn::LoadU(tag, reinterpret_cast<const T*>(block.from + way * block.from_step) + i);
      }
      T* to = reinterpret_cast<T*>(block.to) + kWays * i;
      kWays == 2 ? hn::StoreInterleaved2(planes[0], planes[1], tag, to)
                 : hn::StoreInterleaved3(planes[0], planes[1], planes[2], tag, to);
    } else {
      const T* from = reinterpret_cast<const T*>(block.from) + kWays * i;
      kWays == 2 ? hn::LoadInterleaved2(tag, from, planes[0], planes[1])
                 : hn::LoadInterleaved3(tag, from, planes[0], planes[1], planes[2]);
      RIDGELINE_UNROLL
      for (int way = 0; way < kWays; ++way) {
        hn::StoreU(planes[way], tag, reinterpret_cast<T*>(block.to + way * block.to_step) + i);
      }
    }
  }
}

// For a block that is too thin for squares.
template <class T>
void TransposeThin(const Block& block) {
  constexpr auto kSize = static_cast<int64_t>(sizeof(T));
  const int64_t ways = std::min(block.rows, block.columns);
  const bool interleave = ways == block.rows;
  const auto addresses =
      reinterpret_cast<uintptr_t>(block.from) | reinterpret_cast<uintptr_t>(block.to);
  if (ways < 2 || ways > 3 || addresses % kSize != 0 ||
      std::max(block.rows, block.columns) < static_cast<int64_t>(HWY_LANES(T)) ||
      (interleave ? block.to_step : block.from_step) != ways * kSize) {
    return TransposeSingly<T>(block);
  }
  (ways == 2 ? (interleave ? Weave<T, 2, true> : Weave<T, 2, false>)
             : (interleave ? Weave<T, 3, true> : Weave<T, 3, false>))(block);
}

#if HWY_TARGET == HWY_SCALAR
template <class T>
void Transpose(const Block& block) {
  TransposeSingly<T>(block);
}
#else
// A vector of kBytes, whose parts of 16 lie `step` apart.
template <size_t kBytes>
HWY_INLINE auto ReadParts(const std::byte* from, int64_t step) {
  const hn::FixedTag<uint8_t, kBytes> bytes;
  if constexpr (kBytes == 16) {
    return hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(from));
  } else {
    return hn::Combine(bytes, ReadParts<kBytes / 2>(from + kBytes / 32 * step, step),
                       ReadParts<kBytes / 2>(from, step));
  }
}

// Each 16-byte part of the vectors holds one square, and the squares lie below each other. So no
// shuffle crosses parts, and each result is a whole vector of one target row.
template <class T, size_t kBytes>
HWY_INLINE void TransposeSquares(const std::byte* from, int64_t from_step, std::byte* to,
                                 int64_t to_step) {
  constexpr int kSide = 16 / sizeof(T);
  const hn::FixedTag<T, kBytes / sizeof(T)> tag;
  const hn::FixedTag<uint8_t, kBytes> bytes;
  hn::Vec<decltype(tag)> lines[2][kSide];
  RIDGELINE_UNROLL
  for (int i = 0; i < kSide; ++i) {
    lines[0][i] = hn::BitCast(tag, ReadParts<kBytes>(from + i * from_step, kSide * from_step));
  }
  constexpr int kRounds = std::countr_zero(unsigned{kSide});
  RIDGELINE_UNROLL
  for (int round = 0; round < kRounds; ++round) {
    const auto& in = lines[round % 2];
    RIDGELINE_UNROLL
    for (int i = 0; i < kSide / 2; ++i) {
      lines[1 - round % 2][2 * i] = hn::InterleaveLower(tag, in[i], in[i + kSide / 2]);
      lines[1 - round % 2][2 * i + 1] = hn::InterleaveUpper(tag, in[i], in[i + kSide / 2]);
    }
  }
  RIDGELINE_UNROLL
  for (int i = 0; i < kSide; ++i) {
    hn::StoreU(hn::BitCast(bytes, lines[kRounds % 2][i]), bytes,
               reinterpret_cast<uint8_t*>(to + i * to_step));
  }
}

// With the widest vectors that the rows fill. The last squares overlap their neighbours.
template <class T, size_t kBytes = HWY_MAX_BYTES>
HWY_NOINLINE void Transpose(const Block block) {
  constexpr auto kSize = static_cast<int64_t>(sizeof(T));
  constexpr int64_t kSide = 16 / kSize;
  constexpr int64_t kRows = kBytes / kSize;
  if (block.rows < kSide || block.columns < kSide) return TransposeThin<T>(block);
  if constexpr (kBytes > 16 && kSize < 4 && !HasSpeedup("integer_loops")) {
    return Transpose<T, 16>(block);
  } else if constexpr (kBytes > 16) {
    if (block.rows < kRows) return Transpose<T, kBytes / 2>(block);
  }
  for (int64_t next_row = 0; next_row < block.rows; next_row += kRows) {
    const int64_t row = std::min(next_row, block.rows - kRows);
    for (int64_t next_column = 0; next_column < block.columns; next_column += kSide) {
      const int64_t column = std::min(next_column, block.columns - kSide);
      TransposeSquares<T, kBytes>(block.from + row * block.from_step + column * kSize,
                                  block.from_step, block.to + column * block.to_step + row * kSize,
                                  block.to_step);
    }
  }
}
#endif

void TransposeBlock(int64_t size, const std::byte* from, int64_t from_stride, std::byte* to,
                    int64_t to_stride, int64_t rows, int64_t columns) {
  (size == 1   ? Transpose<uint8_t>
   : size == 2 ? Transpose<uint16_t>
   : size == 4
       ? Transpose<uint32_t>
       : Transpose<uint64_t>)({from, from_stride * size, to, to_stride * size, rows, columns});
}

void Stream(const std::byte* from, std::byte* to, int64_t bytes) {
  constexpr int64_t kBytes = kLanesOf<uint8_t>;
  const hn::ScalableTag<uint8_t> tag;
  int64_t done = std::min<int64_t>(bytes, -reinterpret_cast<uintptr_t>(to) % 64);
  std::memcpy(to, from, done);
  for (; done + kBytes <= bytes; done += kBytes) {
    hn::Stream(hn::LoadU(tag, reinterpret_cast<const uint8_t*>(from + done)), tag,
               reinterpret_cast<uint8_t*>(to + done));
  }
  hwy::FlushStream();
  std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddTransposeKernel<HWY_TARGET>(Simd& simd) {
  simd.transpose = HWY_NAMESPACE::TransposeBlock;
  simd.stream = HWY_NAMESPACE::Stream;
}
