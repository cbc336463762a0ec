// The transforms of Winograd's F(size, 3), applied along both axes of a tile; and along one axis
// those that trade outputs for more taps, such as F(4, 5), which has the points of F(6, 3).
//
// They evaluate and interpolate polynomials at 0, at size / 2 pairs of points +p and -p, and at
// infinity, in that order. The two points of a pair share their even and odd parts.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/winograd.cc"
#include <hwy/foreach_target.h>

#include <span>

#include "devices/cpu/simd/winograd-inl.h"
#include "devices/cpu/simd/winograd.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

// The sum of coefficients[i] * values[2 i] for i up to kDegree, where the last coefficient is 1.
template <int kDegree>
HWY_INLINE Vector Alternate(const float* coefficients, const Vector* values) {
  Vector sum = values[2 * kDegree];
  RIDGELINE_UNROLL
  for (int i = 0; i < kDegree; ++i) sum = hn::MulAdd(Splat(coefficients[i]), values[2 * i], sum);
  return sum;
}

template <int kSize>
HWY_INLINE void TransformInputLine(const Vector (&in)[kSize + 2], Vector (&out)[kSize + 2]) {
  constexpr int kPairs = kSize / 2;
  constexpr const auto& kTable = kCoefficients<kSize>;
  out[0] = Alternate<kPairs>(kTable.all, in);
  RIDGELINE_UNROLL
  for (int pair = 0; pair < kPairs; ++pair) {
    const Vector even = Alternate<kPairs - 1>(kTable.others[pair], in + 2);
    const Vector odd = Alternate<kPairs - 1>(kTable.others[pair], in + 1);
    out[2 * pair + 1] = hn::MulAdd(Splat(kTable.powers[pair][1]), odd, even);
    out[2 * pair + 2] = hn::NegMulAdd(Splat(kTable.powers[pair][1]), odd, even);
  }
  out[kSize + 1] = Alternate<kPairs>(kTable.all, in + 1);
}

template <int kSize, int kTaps = 3>
HWY_INLINE void TransformWeightLine(const Vector (&in)[kTaps], Vector (&out)[kSize + 2]) {
  constexpr const auto& kTable = kCoefficients<kSize>;
  out[0] = hn::Mul(in[0], Splat(1 / kTable.all[0]));
  RIDGELINE_UNROLL
  for (int pair = 0; pair < kSize / 2; ++pair) {
    const float* factors = kTable.weights[pair];
    Vector parts[2] = {Zeros(), Zeros()};
    RIDGELINE_UNROLL
    for (int i = 0; i < kTaps; ++i)
      parts[i % 2] = hn::MulAdd(Splat(factors[i]), in[i], parts[i % 2]);
    out[2 * pair + 1] = hn::Add(parts[0], parts[1]);
    out[2 * pair + 2] = hn::Sub(parts[0], parts[1]);
  }
  out[kSize + 1] = in[kTaps - 1];
}

template <int kSize, int kOutputs = kSize>
HWY_INLINE void TransformOutputLine(const Vector (&in)[kSize + 2], Vector (&out)[kOutputs]) {
  RIDGELINE_UNROLL
  for (int pair = 0; pair < kSize / 2; ++pair) {
    const Vector parts[2] = {hn::Add(in[2 * pair + 1], in[2 * pair + 2]),
                             hn::Sub(in[2 * pair + 1], in[2 * pair + 2])};
    RIDGELINE_UNROLL
    for (int i = 0; i < kOutputs; ++i) {
      const Vector power = Splat(kCoefficients<kSize>.powers[pair][i]);
      if (pair > 0) {
        out[i] = hn::MulAdd(power, parts[i % 2], out[i]);
      } else if (i == 0 || i == kOutputs - 1) {
        out[i] = hn::MulAdd(power, parts[i % 2], in[i == 0 ? 0 : kSize + 1]);
      } else {
        out[i] = hn::Mul(power, parts[i % 2]);
      }
    }
  }
}

// Applies a line transform down the columns of read(row, column) and then along the rows, giving
// each finished row to write(row, vectors).
template <int kIn, int kOut, auto kLine, class Reader, class Writer>
HWY_INLINE void TransformSquare(const Reader& read, const Writer& write) {
  Vector middle[kOut][kIn];
  RIDGELINE_UNROLL
  for (int column = 0; column < kIn; ++column) {
    Vector in[kIn];
    Vector out[kOut];
    RIDGELINE_UNROLL
    for (int row = 0; row < kIn; ++row) in[row] = read(row, column);
    kLine(in, out);
    RIDGELINE_UNROLL
    for (int row = 0; row < kOut; ++row) middle[row][column] = out[row];
  }
  for (int row = 0; row < kOut; ++row) {
    Vector out[kOut];
    kLine(middle[row], out);
    write(row, out);
  }
}

template <int kSide>
HWY_INLINE void WritePositions(const Vector (&values)[kSide], float* first, int64_t stride) {
  RIDGELINE_UNROLL
  for (int i = 0; i < kSide; ++i) Write(values[i], Step(first, stride));
}

// Calls body(a vector of the first tap, its place in the first position).
template <int kTaps, class Body>
HWY_INLINE void ForEachWeight(const float* taps, int64_t depth, int64_t width, float* positions,
                              const Body& body) {
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t n = 0; n < width; n += kLanes) {
      body(taps + k * kTaps * width + n, positions + k * width + n);
    }
  }
}

template <int kSize>
void TransformSquareWeights(const float* taps, int64_t depth, int64_t width, float* positions) {
  const int64_t matrix = depth * width;
  ForEachWeight<9>(taps, depth, width, positions, [&](const float* from, float* to) HWY_ATTR {
    TransformSquare<3, kSize + 2, TransformWeightLine<kSize>>(
        [&](int row, int column) HWY_ATTR { return Read(from + (row * 3 + column) * width); },
        [&](int row, const Vector(&values)[kSize + 2])
            HWY_ATTR { WritePositions(values, to + row * (kSize + 2) * matrix, matrix); });
  });
}

constexpr int kLineSize = kLinePositions - 2;

template <int kTaps>
void TransformLineWeights(const float* taps, int64_t depth, int64_t width, float* positions) {
  ForEachWeight<kTaps>(taps, depth, width, positions, [&](const float* from, float* to) HWY_ATTR {
    Vector in[kTaps];
    Vector out[kLinePositions];
    for (int tap = 0; tap < kTaps; ++tap) in[tap] = Read(from + tap * width);
    TransformWeightLine<kLineSize, kTaps>(in, out);
    WritePositions(out, to, depth * width);
  });
}

// The kernels below take their arguments by value, which their stores cannot change.

template <int kSize>
void TransformSquareInput(const TileBlock block, const float* image, float* positions) {
  constexpr int kSide = kSize + 2;
  const int64_t row_stride = block.row_step * block.pixel_size;
  const int64_t column_stride = block.column_step * block.pixel_size;
  for (int64_t tile = 0; tile < block.count; ++tile) {
    const TilePlace place = block.places[tile];
    const bool inside = place.rows.Holds(0, kSide) && place.columns.Holds(0, kSide);
    int64_t corner = place.input * block.pixel_size;
    float* to = positions + block.layout.TileOffset(tile);
    const auto write = [&](int row, const Vector(&values)[kSide]) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      WritePositions(values, to + row * block.layout.row_stride, block.layout.position_stride);
    };
    for (int64_t left = block.channels; left > 0; left -= kLanes) {
      if (inside && left >= kLanes) {
        const float* top = image + corner;
        const float* from = nullptr;
        TransformSquare<kSide, kSide, TransformInputLine<kSize>>(
            [&](int row, int column) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
              if (row == 0) from = Step(top, column_stride);
              // The next tile's new columns. Rows lie too far apart for the processor to guess
              // them.
              if (column >= 2) __builtin_prefetch(from + kSize * column_stride);
              return Read(Step(from, row_stride));
            },
            write);
      } else {
        TransformSquare<kSide, kSide, TransformInputLine<kSize>>(
            [&](int row, int column) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
              if (!place.rows.Holds(row) || !place.columns.Holds(column)) return Zeros();
              return Read(image + (corner + row * row_stride + column * column_stride),
                          std::min(kLanes, left));
            },
            write);
      }
      corner += kLanes;
      to += block.layout.vector_stride;
    }
  }
}

// Transforms `size` columns of values from `corner` on, at the rows of one phase.
HWY_INLINE void TransformRun(const TileBlock& block, const TileSide& rows, int64_t phase,
                             const float* image, int64_t corner, int64_t size, float* to) {
  const int64_t row_stride = block.phases * block.row_step * block.pixel_size;
  const bool inside = rows.Holds(0, kLinePositions * block.phases);
  ForEachVector(size, [&](int64_t k, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    Vector in[kLinePositions];
    Vector out[kLinePositions];
    if (HWY_LIKELY(inside)) {
      const float* from = image + corner + k;
      RIDGELINE_UNROLL
      for (Vector& value : in) value = Read(Step(from, row_stride), count);
    } else {
      RIDGELINE_UNROLL
      for (int i = 0; i < kLinePositions; ++i) {
        const bool holds = rows.Holds(i * block.phases + phase);
        in[i] = holds ? Read(image + (corner + i * row_stride + k), count) : Zeros();
      }
    }
    TransformInputLine<kLineSize>(in, out);
    WritePositions(out, to + k, block.layout.position_stride);
  });
}

// Each step may write up to a vector past its part, so they go in ascending order.
void TransformLineInput(const TileBlock block, const float* image, float* positions) {
  Vector zeros[kLinePositions];
  RIDGELINE_UNROLL
  for (Vector& zero : zeros) zero = Zeros();
  const auto clear = [&](float* from, const float* end) HWY_ATTR {
    for (; from < end; from += kLanes) WritePositions(zeros, from, block.layout.position_stride);
  };
  for (int64_t phase = 0; phase < block.phases; ++phase) {
    for (int64_t plane = 0; plane < block.planes; ++plane, positions += block.layout.row_stride) {
      for (const TilePlace& strip : std::span(block.places, block.count)) {
        const int64_t begin = strip.columns.first * block.pixel_size;
        const int64_t end = strip.columns.end * block.pixel_size;
        const int64_t pixel = strip.input + phase * block.row_step + plane * block.plane_size;
        float* to = positions + strip.slot * block.layout.tile_stride;
        clear(to, to + begin);
        TransformRun(block, strip.rows, phase, image, pixel * block.pixel_size + begin, end - begin,
                     to + begin);
        clear(to + end, to + strip.columns.outputs * block.pixel_size);
      }
    }
  }
}

// Finishes the first `pixels` of `values`, which lie `step` pixels apart from `pixel` on.
template <int kCount, class Count>
HWY_INLINE void FinishPixels(const Vector (&values)[kCount], int64_t pixels, int64_t pixel,
                             int64_t step, int64_t channel, Count count, const Epilogue& epilogue,
                             int64_t pixel_size, float* image) {
  Vector tile[kCount][1];
  RIDGELINE_UNROLL
  for (int i = 0; i < kCount; ++i) tile[i][0] = values[i];
  FinishTile(tile, epilogue, image, pixel_size, pixel, channel, pixels, count, step);
}

template <int kSize>
void TransformSquareOutput(const TileBlock block, const float* positions, const Epilogue epilogue,
                           float* image) {
  for (int64_t tile = 0; tile < block.count; ++tile) {
    const TilePlace place = block.places[tile];
    const float* first = positions + block.layout.TileOffset(tile);
    ForEachVector(block.channels, [&](int64_t n, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      const float* top = first + n;
      const float* from = nullptr;
      TransformSquare<kSize + 2, kSize, TransformOutputLine<kSize>>(
          [&](int row, int /*column*/) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
            if (row == 0) from = Step(top, block.layout.position_stride);
            return Read(Step(from, block.layout.row_stride));
          },
          [&](int row, const Vector(&values)[kSize]) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
            if (row >= place.rows.outputs) return;
            FinishPixels(values, place.columns.outputs, place.output + row * block.row_step,
                         block.column_step, n, count, epilogue, block.pixel_size, image);
          });
    });
  }
}

template <int kOutputs>
void TransformLineOutput(const TileBlock block, const float* positions, const Epilogue epilogue,
                         float* image) {
  for (int64_t tile = 0; tile < block.count; ++tile) {
    const TilePlace place = block.places[tile];
    const float* first = positions + block.layout.TileOffset(tile);
    ForEachVector(block.channels, [&](int64_t n, auto count) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      Vector in[kLinePositions];
      Vector out[kOutputs];
      const float* from = first + n;
      RIDGELINE_UNROLL
      for (Vector& value : in) value = Read(Step(from, block.layout.position_stride));
      TransformOutputLine<kLineSize, kOutputs>(in, out);
      FinishPixels(out, place.rows.outputs, place.output, block.row_step, n, count, epilogue,
                   block.pixel_size, image);
    });
  }
}

template <int kSize>
constexpr WinogradTransforms kSquare = {TransformSquareWeights<kSize>, TransformSquareInput<kSize>,
                                        TransformSquareOutput<kSize>};

template <int kTaps>
constexpr WinogradTransforms kLine = {TransformLineWeights<kTaps>, TransformLineInput,
                                      TransformLineOutput<kLinePositions + 1 - kTaps>};

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddWinogradKernels<HWY_TARGET>(Simd& simd) {
  using HWY_NAMESPACE::kLine, HWY_NAMESPACE::kSquare;
  static WinogradKernels kernels = {
      .squares = {kSquare<2>, kSquare<4>},
      .lines = {kLine<2>, kLine<3>, kLine<4>, kLine<5>, kLine<6>, kLine<7>}};
  AddCompactWinogradKernels<HWY_TARGET>(kernels);
  simd.winograd = &kernels;
}
