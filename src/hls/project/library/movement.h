// Kernels that only move elements. Each call handles one sample, and hands every group of results
// to finish(pixel, group, values).
#pragma once

#include "stream.h"

namespace fpga {

template <class F>
void Load(const typename F::Word* memory, typename F::Stream& out) {
  for (int word = 0; word < F::kWords; ++word) {
#pragma HLS PIPELINE II = 1 style = flp
    F::Send(memory[word], out);
  }
}

template <class F>
void Store(typename F::Stream& in, typename F::Word* memory) {
  for (int word = 0; word < F::kWords; ++word) {
#pragma HLS PIPELINE II = 1 style = flp
    memory[word] = in.read().data;
  }
}

template <class T, int kRows, int kWidth>
void LoadWeights(const T* memory, T (&weights)[kRows][kWidth]) {
  for (int row = 0; row < kRows; ++row) {
    for (int i = 0; i < kWidth; ++i) {
#pragma HLS PIPELINE II = 1
      weights[row][i] = memory[row * kWidth + i];
    }
  }
}

template <class F, class... Streams>
void Fork(typename F::Stream& in, Streams&... outs) {
  for (int word = 0; word < F::kWords; ++word) {
#pragma HLS PIPELINE II = 1 style = flp
    const typename F::Packet packet = in.read();
    const int written[] = {(outs.write(packet), 0)...};
    static_cast<void>(written);
  }
}

// For elementwise work, which `finish` does.
template <class In, class Finish>
void Map(In& in, Finish finish) {
  for (int pixel = 0; pixel < In::kPixels; ++pixel) {
    for (int group = 0; group < In::kGroups; ++group) {
#pragma HLS PIPELINE II = 1 style = flp
      typename In::Element values[In::kSize];
      in.Read(group, values);
      finish(pixel, group, values);
    }
  }
}

// One input's part of a concatenated pixel.
template <class In, class Out>
void Forward(In& in, int first_group, Out& out) {
  for (int group = 0; group < In::kGroups; ++group) {
#pragma HLS PIPELINE II = 1 style = flp
    typename In::Element values[In::kSize];
    in.Read(group, values);
    out.Write(first_group + group, values);
  }
}

// Holds a sample, and gives runs of kRun groups from the places that `table` lists, or `fill` for
// -1. It serves transposes, slices, padding and nearest resizing.
template <int kPixels, int kGroups, int kRun, class In, class Index, class Finish>
void Reorder(In& in, const Index* table, typename In::Element fill, Finish finish) {
  static typename In::Element held[In::kPixels * In::kGroups][In::kSize];
#pragma HLS ARRAY_RESHAPE variable = held type = complete dim = 2
  for (int place = 0; place < In::kPixels * In::kGroups; ++place) {
#pragma HLS PIPELINE II = 1 style = flp
    in.Read(place % In::kGroups, held[place]);
  }
  for (int pixel = 0; pixel < kPixels; ++pixel) {
    for (int group = 0; group < kGroups; ++group) {
#pragma HLS PIPELINE II = 1 style = flp
      const int run = table[pixel * (kGroups / kRun) + group / kRun];
      typename In::Element values[In::kSize];
      for (int i = 0; i < In::kSize; ++i) {
        values[i] = run < 0 ? fill : held[run * kRun + group % kRun][i];
      }
      finish(pixel, group, values);
    }
  }
}

}  // namespace fpga
