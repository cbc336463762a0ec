// Sums and extremes, and the integer softmax.
#pragma once

#include <limits>

#include "functions.h"
#include "stream.h"

namespace fpga {

template <class T>
struct Summing {
  using Total = T;
  static T Start() { return 0; }
  static T Add(T total, T x) { return total + x; }
};

template <class T>
struct Maximizing {
  using Total = T;
  using Limits = std::numeric_limits<T>;
  static T Start() { return Limits::has_infinity ? -Limits::infinity() : Limits::lowest(); }
  static T Add(T total, T x) { return Max(total, x); }
};

template <class T>
struct Minimizing {
  using Total = T;
  using Limits = std::numeric_limits<T>;
  static T Start() { return Limits::has_infinity ? Limits::infinity() : Limits::max(); }
  static T Add(T total, T x) { return Min(total, x); }
};

// Gives one pixel, as global pooling does.
template <class Combine, class In, class Term, class Finish>
void ReducePixels(In& in, Term term, Finish finish) {
  static typename Combine::Total totals[In::kGroups][In::kSize];
#pragma HLS ARRAY_RESHAPE variable = totals type = complete dim = 2
  for (int pixel = 0; pixel < In::kPixels; ++pixel) {
    for (int group = 0; group < In::kGroups; ++group) {
#pragma HLS PIPELINE II = 1 style = flp
      typename In::Element x[In::kSize];
      in.Read(group, x);
      for (int i = 0; i < In::kSize; ++i) {
        totals[group][i] =
            Combine::Add(pixel == 0 ? Combine::Start() : totals[group][i], term(x[i], 0, i));
      }
    }
  }
  for (int group = 0; group < In::kGroups; ++group) {
#pragma HLS PIPELINE II = 1 style = flp
    finish(0, group, totals[group]);
  }
}

// Gives one channel.
template <class Combine, class In, class Term, class Finish>
void ReduceChannels(In& in, Term term, Finish finish) {
  typename Combine::Total total[1] = {};
  for (int pixel = 0; pixel < In::kPixels; ++pixel) {
    for (int group = 0; group < In::kGroups; ++group) {
#pragma HLS PIPELINE II = 1 style = flp
      typename In::Element x[In::kSize];
      in.Read(group, x);
      typename Combine::Total part = Combine::Start();
      for (int i = 0; i < In::kSize; ++i) {
        if (group * In::kSize + i < In::kChannels) part = Combine::Add(part, term(x[i], 0, i));
      }
      total[0] = group == 0 ? part : Combine::Add(total[0], part);
      if (group == In::kGroups - 1) finish(pixel, 0, total);
    }
  }
}

// 2^-(distance * multiplier >> shift) in units of 2^-18, with 12 bits of fraction in the exponent.
inline int32_t SoftmaxWeight(int32_t distance, int64_t multiplier, int shift) {
  const int64_t exponent = distance * multiplier >> shift;
  const int32_t f = static_cast<int32_t>(exponent % 4096);
  const int32_t power = 262144 - (f * (181291 - (f * (60592 - (f * 10373 >> 12)) >> 12)) >> 12);
  return power >> Min<int64_t>(exponent >> 12, 31);
}

// Over the channels, one in each cycle. Results are in units of 2^-15.
template <class In, class Finish>
void Softmax(In& in, int64_t multiplier, int shift, Finish finish) {
  static int32_t row[In::kChannels];
  for (int pixel = 0; pixel < In::kPixels; ++pixel) {
    int32_t peak = INT16_MIN;
    for (int channel = 0; channel < In::kChannels; ++channel) {
#pragma HLS PIPELINE II = 1 style = flp
      int16_t x[1];
      in.Read(channel, x);
      row[channel] = x[0];
      peak = Max<int32_t>(peak, x[0]);
    }
    int64_t sum = 0;
    for (int channel = 0; channel < In::kChannels; ++channel) {
#pragma HLS PIPELINE II = 1 style = flp
      row[channel] = SoftmaxWeight(peak - row[channel], multiplier, shift);
      sum += row[channel];
    }
    const int64_t reciprocal = (int64_t{1} << 48) / sum;
    for (int channel = 0; channel < In::kChannels; ++channel) {
#pragma HLS PIPELINE II = 1 style = flp
      const int64_t share = (row[channel] * reciprocal + (int64_t{1} << 32)) >> 33;
      const int16_t y[1] = {static_cast<int16_t>(Min<int64_t>(share, INT16_MAX))};
      finish(pixel, channel, y);
    }
  }
}

}  // namespace fpga
