// Softmax, normalisation and interpolation of dense rows.
#include "devices/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "devices/cpu/simd/rows.cc"
#include <hwy/foreach_target.h>

#include "devices/cpu/simd/fold-inl.h"
#include "devices/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridgeline::cpu::HWY_NAMESPACE {
namespace {

// A maximum that may drop a NaN: its own exponential still spoils the sum.
struct Peaking : Maximizing {
  template <class V>
  HWY_INLINE V operator()(V a, V b) const {
    return hn::Max(a, b);
  }
};

HWY_INLINE Vector ExpBelowPeak(Vector x, Vector peak) {
  return Exp2(hn::Mul(hn::Sub(x, peak), Splat(kLog2E)));
}

// For the logarithm. Each maximum adds exactly 1 to the sum, and keeping those apart preserves a
// tiny remainder.
HWY_INLINE Vector Tie(Vector x, Vector peak) {
  return hn::IfThenElseZero(hn::Eq(x, peak), Splat(1));
}
HWY_INLINE Vector Remainder(Vector x, Vector peak) {
  return hn::IfThenZeroElse(hn::Eq(hn::Sub(x, peak), Zeros()), ExpBelowPeak(x, peak));
}
HWY_INLINE Vector LogOfSum(Vector ties, Vector rest) {
  return LogOfOnePlus(hn::Add(hn::Sub(ties, Splat(1)), rest));
}

// Each step goes over a few rows before the next starts, so that no row waits for its own results.
constexpr int64_t kSoftmaxBand = 16;

void LogSoftmaxBand(const float* in, float* out, int64_t rows, int64_t columns,
                    const float* peaks) {
  float ties[kSoftmaxBand];
  float sums[kSoftmaxBand];
  for (int64_t row = 0; row < rows; ++row) {
    const Vector peak = Splat(peaks[row]);
    ties[row] =
        Fold<Summing>(in + row * columns, columns,
                      [&](Vector x) HWY_ATTR RIDGELINE_INLINE_LAMBDA { return Tie(x, peak); });
    sums[row] = Fold<Summing>(in + row * columns, columns,
                              [&](Vector x)
                                  HWY_ATTR RIDGELINE_INLINE_LAMBDA { return Remainder(x, peak); });
  }
  ForEachVector(rows, [&](int64_t row, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    Write(LogOfSum(Read(ties + row, lanes), Read(sums + row, lanes)), sums + row, lanes);
  });
  for (int64_t row = 0; row < rows; ++row, in += columns, out += columns) {
    const Vector peak = Splat(peaks[row]);
    const Vector logarithm = Splat(sums[row]);
    ForEachVector(columns, [&](int64_t i, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      Write(hn::Sub(hn::Sub(Read(in + i, lanes), peak), logarithm), out + i, lanes);
    });
  }
}

void SoftmaxBand(const float* in, float* out, int64_t rows, int64_t columns, const float* peaks) {
  for (int64_t row = 0; row < rows; ++row) {
    const Vector peak = Splat(peaks[row]);
    ForEachVector(columns, [&](int64_t i, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      Write(ExpBelowPeak(Read(in + row * columns + i, lanes), peak), out + row * columns + i,
            lanes);
    });
  }
  float factors[kSoftmaxBand];
  for (int64_t row = 0; row < rows; ++row)
    factors[row] = 1 / Fold<Summing>(out + row * columns, columns);
  for (int64_t row = 0; row < rows; ++row, out += columns) {
    const Vector factor = Splat(factors[row]);
    ForEachVector(columns, [&](int64_t i, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      Write(hn::Mul(Read(out + i, lanes), factor), out + i, lanes);
    });
  }
}

void SoftmaxRows(const float* in, float* out, int64_t rows, int64_t columns, bool logarithm) {
  const int64_t band = std::clamp<int64_t>(256 / columns, 1, kSoftmaxBand);
  for (int64_t first = 0; first < rows;
       first += band, in += band * columns, out += band * columns) {
    const int64_t count = std::min(band, rows - first);
    float peaks[kSoftmaxBand];
    for (int64_t row = 0; row < count; ++row)
      peaks[row] = Fold<Peaking>(in + row * columns, columns);
    (logarithm ? LogSoftmaxBand : SoftmaxBand)(in, out, count, columns, peaks);
  }
}

// The columns are visited row by row, so that they are read in order whatever the stride.
constexpr int64_t kSoftmaxStrip = 512;

template <bool kLogarithm>
void SoftmaxStrip(const float* in, float* out, int64_t row_stride, int64_t rows, int64_t columns) {
  HWY_ALIGN float peaks[kSoftmaxStrip];
  HWY_ALIGN float sums[kSoftmaxStrip];
  HWY_ALIGN float ties[kSoftmaxStrip];
  const auto sweep = [&](const auto& body) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    for (int64_t row = 0; row < rows; ++row) {
      ForEachVector(columns, [&](int64_t i, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
        body(i, row * row_stride + i, lanes);
      });
    }
  };
  for (int64_t i = 0; i < columns; i += kLanes) {
    Write(Splat(-kInfinity), peaks + i);
    Write(Zeros(), sums + i);
    Write(Zeros(), ties + i);
  }
  sweep([&](int64_t i, int64_t place, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    Write(hn::Max(Read(peaks + i), Read(in + place, lanes)), peaks + i);
  });
  sweep([&](int64_t i, int64_t place, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    const Vector x = Read(in + place, lanes);
    const Vector peak = Read(peaks + i);
    const Vector term = kLogarithm ? Remainder(x, peak) : ExpBelowPeak(x, peak);
    Write(hn::Add(Read(sums + i), term), sums + i);
    kLogarithm ? Write(hn::Add(Read(ties + i), Tie(x, peak)), ties + i)
               : Write(term, out + place, lanes);
  });
  for (int64_t i = 0; i < columns; i += kLanes) {
    const Vector sum = Read(sums + i);
    Write(kLogarithm ? LogOfSum(Read(ties + i), sum) : hn::Div(Splat(1), sum), sums + i);
  }
  sweep([&](int64_t i, int64_t place, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    Write(kLogarithm ? hn::Sub(hn::Sub(Read(in + place, lanes), Read(peaks + i)), Read(sums + i))
                     : hn::Mul(Read(out + place, lanes), Read(sums + i)),
          out + place, lanes);
  });
}

void SoftmaxColumns(const float* in, float* out, int64_t row_stride, int64_t rows, int64_t columns,
                    bool logarithm) {
  for (int64_t first = 0; first < columns; first += kSoftmaxStrip) {
    (logarithm ? SoftmaxStrip<true>
               : SoftmaxStrip<false>)(in + first, out + first, row_stride, rows,
                                      std::min(kSoftmaxStrip, columns - first));
  }
}

// Lane i of the result is the mean of transform(a vector of row i, i). The rows share the last
// steps of their sums, for which a short row would otherwise wait.
template <class Transform>
HWY_INLINE Vector MeanOfEach(const float* in, int64_t rows, int64_t columns,
                             const Transform& transform) {
  Vector sums[kLanes];
  for (int64_t row = 0; row < rows; ++row, in += columns) {
    sums[row] = FoldLanes<Summing>(
        in, columns, [&](Vector x) HWY_ATTR RIDGELINE_INLINE_LAMBDA { return transform(x, row); });
  }
  for (int64_t row = rows; row < kLanes; ++row) sums[row] = Zeros();
  return hn::Div(ReduceEach(sums, Summing()), Splat(static_cast<float>(columns)));
}

void NormalizeRows(const float* in, float* out, int64_t rows, int64_t columns, float epsilon,
                   bool centered) {
  for (; rows > 0; rows -= kLanes) {
    const int64_t count = std::min(kLanes, rows);
    HWY_ALIGN float means[kLanes] = {};
    HWY_ALIGN float factors[kLanes];
    if (centered) {
      // About the first element, the mean of a flat row is exact. A tiny epsilon would magnify its
      // error.
      const auto shifted = [&](Vector x, int64_t row) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
        return hn::Sub(x, Splat(in[row * columns]));
      };
      Write(MeanOfEach(in, count, columns, shifted), means);
      for (int64_t row = 0; row < count; ++row) means[row] += in[row * columns];
    }
    const auto squared = [&](Vector x, int64_t row) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      const Vector difference = hn::Sub(x, Splat(means[row]));
      return hn::Mul(difference, difference);
    };
    const Vector variances = MeanOfEach(in, count, columns, squared);
    Write(hn::Div(Splat(1), hn::Sqrt(hn::Add(variances, Splat(epsilon)))), factors);
    for (int64_t row = 0; row < count; ++row, in += columns, out += columns) {
      const Vector mean = Splat(means[row]);
      const Vector factor = Splat(factors[row]);
      ForEachVector(columns, [&](int64_t i, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
        Write(hn::Mul(hn::Sub(Read(in + i, lanes), mean), factor), out + i, lanes);
      });
    }
  }
}

// The mean of transform(a vector of each row). Four chains hide the latency.
template <class Count, class Transform>
HWY_INLINE Vector MeanDown(const float* in, int64_t rows, int64_t stride, Count lanes,
                           const Transform& transform) {
  Vector chains[4] = {Zeros(), Zeros(), Zeros(), Zeros()};
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4) {
    RIDGELINE_UNROLL
    for (int i = 0; i < 4; ++i)
      chains[i] = hn::Add(chains[i], transform(Read(in + (row + i) * stride, lanes)));
  }
  for (; row < rows; ++row)
    chains[0] = hn::Add(chains[0], transform(Read(in + row * stride, lanes)));
  return hn::Div(hn::Add(hn::Add(chains[0], chains[1]), hn::Add(chains[2], chains[3])),
                 Splat(static_cast<float>(rows)));
}

void MeasureColumns(const float* in, int64_t rows, int64_t columns, float* moments) {
  ForEachVector(columns, [&](int64_t i, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
    const Vector origin = Read(in + i, lanes);
    const auto shifted = [&](Vector x)
                             HWY_ATTR RIDGELINE_INLINE_LAMBDA { return hn::Sub(x, origin); };
    const Vector mean = hn::Add(origin, MeanDown(in + i, rows, columns, lanes, shifted));
    const auto squared = [&](Vector x) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      return hn::Mul(hn::Sub(x, mean), hn::Sub(x, mean));
    };
    Write(mean, moments + i, lanes);
    Write(MeanDown(in + i, rows, columns, lanes, squared), moments + columns + i, lanes);
  });
}

void NormalizeColumns(const float* in, float* out, int64_t rows, int64_t columns,
                      const float* terms) {
  for (int64_t row = 0; row < rows; ++row, in += columns, out += columns) {
    ForEachVector(columns, [&](int64_t i, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      const Vector difference = hn::Sub(Read(in + i, lanes), Read(terms + i, lanes));
      Write(hn::Mul(difference, Read(terms + columns + i, lanes)), out + i, lanes);
    });
  }
}

void MixRows(const float* in, const int64_t* rows, const float* weights, int64_t taps,
             int64_t outputs, int64_t columns, float* out) {
  for (int64_t i = 0; i < outputs; ++i, rows += taps, weights += taps, out += columns) {
    if (columns == 1) {
      float sum = weights[0] * in[rows[0]];
      for (int64_t tap = 1; tap < taps; ++tap) sum += weights[tap] * in[rows[tap]];
      *out = sum;
      continue;
    }
    ForEachVector(columns, [&](int64_t column, auto lanes) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      Vector sum = hn::Mul(Splat(weights[0]), Read(in + rows[0] * columns + column, lanes));
      for (int64_t tap = 1; tap < taps; ++tap) {
        sum = hn::MulAdd(Splat(weights[tap]), Read(in + rows[tap] * columns + column, lanes), sum);
      }
      Write(sum, out + column, lanes);
    });
  }
}

void MixLanes(const float* in, int64_t in_size, const LaneGroups& given, int64_t begin, int64_t end,
              float* out) {
  const LaneGroups groups = given;
  int64_t start = begin > 0 ? groups.ends[begin - 1] : 0;
  for (int64_t group = begin; group < end; start = groups.ends[group++]) {
    const auto term = [&](int64_t tap) HWY_ATTR RIDGELINE_INLINE_LAMBDA {
      const int64_t base = groups.bases[tap];
      const Vector near = Read(in + base, std::min(kLanes, in_size - base));
      const auto lanes = hn::SetTableIndices(Floats(), groups.lanes + tap * kLanes);
      return hn::Mul(hn::TableLookupLanes(near, lanes), Read(groups.weights + tap * kLanes));
    };
    Vector sum = term(group * groups.taps);
    for (int64_t tap = 1; tap < groups.taps; ++tap)
      sum = hn::Add(sum, term(group * groups.taps + tap));
    // Later groups overwrite the spare lanes.
    Write(sum, out + start, std::min(kLanes, groups.ends[end - 1] - start));
  }
}

}  // namespace
}  // namespace ridgeline::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

template <>
void ridgeline::cpu::AddRowKernels<HWY_TARGET>(Simd& simd) {
  simd.softmax_rows = HWY_NAMESPACE::SoftmaxRows;
  simd.softmax_columns = HWY_NAMESPACE::SoftmaxColumns;
  simd.normalize_rows = HWY_NAMESPACE::NormalizeRows;
  simd.measure_columns = HWY_NAMESPACE::MeasureColumns;
  simd.normalize_columns = HWY_NAMESPACE::NormalizeColumns;
  simd.mix_lanes = HWY_NAMESPACE::MixLanes;
  simd.mix_rows = HWY_NAMESPACE::MixRows;
}
