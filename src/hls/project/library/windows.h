// Convolution and pooling, over a line buffer. A dense layer is a convolution of whole rows.
#pragma once

#include "stream.h"

namespace fpga {

// Tap t of output o reads input o * stride + t * dilation - pad.
template <int kInputs, int kOutputs, int kTapCount, int kStride, int kDilation, int kPad>
struct Axis {
  static constexpr int kInput = kInputs;
  static constexpr int kOutput = kOutputs;
  static constexpr int kTaps = kTapCount;
  static constexpr int kExtent = (kTaps - 1) * kDilation + 1;

  static int At(int output, int tap) { return output * kStride + tap * kDilation - kPad; }
  static int Last(int output) {
    return At(output, kTaps - 1) < kInput ? At(output, kTaps - 1) : kInput - 1;
  }
};

// Calls compute(pixel, fetch) for each window, once its last pixel has arrived. Only the rows that
// one window spans are held. fetch(tap, group, values) returns false in the padding.
template <class Rows, class Columns, class In, class Compute>
void SlideWindow(In& in, Compute compute) {
  using Element = typename In::Element;
  constexpr int kHeld = Rows::kExtent < Rows::kInput ? Rows::kExtent : Rows::kInput;
  static Element lines[kHeld * Columns::kInput * In::kGroups][In::kSize];
#pragma HLS ARRAY_RESHAPE variable = lines type = complete dim = 2
  int arrived = 0;  // In groups.
  const auto receive = [&](int pixels) {
    for (; arrived < pixels * In::kGroups; ++arrived) {
#pragma HLS PIPELINE II = 1 style = flp
      in.Read(arrived % In::kGroups, lines[arrived % (kHeld * Columns::kInput * In::kGroups)]);
    }
  };
  for (int y = 0; y < Rows::kOutput; ++y) {
    for (int x = 0; x < Columns::kOutput; ++x) {
      receive(Rows::Last(y) * Columns::kInput + Columns::Last(x) + 1);
      compute(y * Columns::kOutput + x, [&](int tap, int group, Element(&values)[In::kSize]) {
        const int row = Rows::At(y, tap / Columns::kTaps);
        const int column = Columns::At(x, tap % Columns::kTaps);
        const bool inside =
            row >= 0 && row < Rows::kInput && column >= 0 && column < Columns::kInput;
        const int pixel = inside ? row % kHeld * Columns::kInput + column : 0;
        for (int i = 0; i < In::kSize; ++i) values[i] = lines[pixel * In::kGroups + group][i];
        return inside;
      });
    }
  }
  receive(In::kPixels);
}

// sum[filter] = the sum of (x - zero) * weight, with kFilters x In::kSize multipliers.
// `weights` is [filter group][tap][channel group][filter, channel]. Channels and filters divide
// into kParts, each connected only to itself.
template <class Sum, class Rows, class Columns, int kFilterGroups, int kFilters, int kParts,
          class In, class Weight, class Finish>
void Convolve(In& in, int zero, const Weight (*weights)[kFilters * In::kSize], Finish finish) {
  using Element = typename In::Element;
  constexpr int kChannelGroups = In::kGroups / kParts;
  constexpr int kSteps = Rows::kTaps * Columns::kTaps * kChannelGroups;
  SlideWindow<Rows, Columns>(in, [&](int pixel, const auto& fetch) {
    Sum sums[kFilters] = {};
#pragma HLS ARRAY_PARTITION variable = sums type = complete
    for (int group = 0; group < kFilterGroups; ++group) {
      for (int step = 0; step < kSteps; ++step) {
#pragma HLS PIPELINE II = 1 style = flp
        const int first = group / (kFilterGroups / kParts) * kChannelGroups;
        Element x[In::kSize];
        const bool inside = fetch(step / kChannelGroups, first + step % kChannelGroups, x);
        const Weight* row = weights[group * kSteps + step];
        for (int filter = 0; filter < kFilters; ++filter) {
          Sum sum = 0;
          for (int i = 0; i < In::kSize; ++i) {
            sum += static_cast<Sum>(x[i] - zero) * row[filter * In::kSize + i];
          }
          sums[filter] = (step == 0 ? 0 : sums[filter]) + (inside ? sum : 0);
        }
        if (step == kSteps - 1) finish(pixel, group, sums);
      }
    }
  });
}

// Combines term(x, group * taps + tap, lane) over each channel's window: a depthwise convolution,
// or pooling.
template <class Combine, class Rows, class Columns, class In, class Term, class Finish>
void Pool(In& in, Term term, Finish finish) {
  constexpr int kTaps = Rows::kTaps * Columns::kTaps;
  SlideWindow<Rows, Columns>(in, [&](int pixel, const auto& fetch) {
    typename Combine::Total totals[In::kSize] = {};
#pragma HLS ARRAY_PARTITION variable = totals type = complete
    for (int group = 0; group < In::kGroups; ++group) {
      for (int tap = 0; tap < kTaps; ++tap) {
#pragma HLS PIPELINE II = 1 style = flp
        typename In::Element x[In::kSize];
        const bool inside = fetch(tap, group, x);
        for (int i = 0; i < In::kSize; ++i) {
          if (tap == 0) totals[i] = Combine::Start();
          if (inside) totals[i] = Combine::Add(totals[i], term(x[i], group * kTaps + tap, i));
        }
        if (tap == kTaps - 1) finish(pixel, group, totals);
      }
    }
  });
}

}  // namespace fpga
