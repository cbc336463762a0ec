// Tensors as streams. A sample is a series of pixels, and a pixel's channels fill whole words.
// A kernel handles one group of neighbouring channels in each cycle; a word holds whole groups.
#pragma once

#include <ap_axi_sdata.h>
#include <ap_int.h>
#include <hls_stream.h>
#include <stdint.h>

namespace fpga {

constexpr int PartsOf(int count, int size) { return (count + size - 1) / size; }

template <class T>
uint64_t ToBits(T value) {
  return static_cast<uint64_t>(value) & (~uint64_t{0} >> (64 - 8 * sizeof(T)));
}
template <class T>
T FromBits(uint64_t bits) {
  return static_cast<T>(bits);
}

// Vitis HLS reinterprets bits through a union.
union FloatBits {
  uint32_t bits;
  float value;
};
inline uint64_t ToBits(float value) {
  FloatBits both;
  both.value = value;
  return both.bits;
}
template <>
inline float FromBits<float>(uint64_t bits) {
  FloatBits both;
  both.bits = static_cast<uint32_t>(bits);
  return both.value;
}

template <class T, int kPixelCount, int kChannelCount, int kLaneCount>
struct Format {
  static constexpr int kPixels = kPixelCount;
  static constexpr int kChannels = kChannelCount;
  static constexpr int kLanes = kLaneCount;
  static constexpr int kBits = 8 * sizeof(T);
  static constexpr int kWords = kPixels * PartsOf(kChannels, kLanes);  // Of a sample.

  using Element = T;
  using Word = ap_uint<kBits * kLanes>;
  using Packet = ap_axiu<kBits * kLanes, 0, 0, 0>;
  using Stream = hls::stream<Packet>;

  static void Send(const Word& word, Stream& stream) {
    Packet packet;
    packet.data = word;
    packet.keep = -1;
    packet.strb = -1;
    packet.last = 0;
    stream.write(packet);
  }
};

// Gives the groups of each pixel in turn.
template <class F, int kGroupSize>
class Reader {
 public:
  using Element = typename F::Element;
  static constexpr int kPixels = F::kPixels;
  static constexpr int kChannels = F::kChannels;
  static constexpr int kSize = kGroupSize;
  static constexpr int kGroups = PartsOf(kChannels, kSize);

  explicit Reader(typename F::Stream& stream) : stream_(stream) {
#pragma HLS ARRAY_PARTITION variable = lanes_ type = complete
  }

  void Read(int group, Element (&values)[kSize]) {
#pragma HLS INLINE
    const int first = group * kSize % F::kLanes;
    if (first == 0) {
      const typename F::Word word = stream_.read().data;
      for (int lane = 0; lane < F::kLanes; ++lane) {
        lanes_[lane] =
            FromBits<Element>(word.range((lane + 1) * F::kBits - 1, lane * F::kBits).to_uint64());
      }
    }
    for (int i = 0; i < kSize; ++i) values[i] = lanes_[first + i];
  }

 private:
  typename F::Stream& stream_;
  Element lanes_[F::kLanes] = {};
};

// For an operand with one value for each pixel.
template <class F, int kSize>
class PixelReader {
 public:
  explicit PixelReader(typename F::Stream& stream) : reader_(stream) {}

  void Read(int group, typename F::Element (&values)[kSize]) {
#pragma HLS INLINE
    if (group == 0) reader_.Read(0, value_);
    for (int i = 0; i < kSize; ++i) values[i] = value_[0];
  }

 private:
  Reader<F, 1> reader_;
  typename F::Element value_[1] = {};
};

// For an operand with one value for each channel. It reads them all at the start of a sample.
template <class F, int kSize>
class ChannelReader {
 public:
  explicit ChannelReader(typename F::Stream& stream) {
#pragma HLS ARRAY_RESHAPE variable = values_ type = complete dim = 2
    Reader<F, kSize> reader(stream);
    for (int group = 0; group < PartsOf(F::kChannels, kSize); ++group) {
#pragma HLS PIPELINE II = 1 style = flp
      reader.Read(group, values_[group]);
    }
  }

  void Read(int group, typename F::Element (&values)[kSize]) const {
#pragma HLS INLINE
    for (int i = 0; i < kSize; ++i) values[i] = values_[group][i];
  }

 private:
  typename F::Element values_[PartsOf(F::kChannels, kSize)][kSize];
};

template <class F, int kSize>
class Writer {
 public:
  explicit Writer(typename F::Stream& stream) : stream_(stream) {
#pragma HLS ARRAY_PARTITION variable = lanes_ type = complete
  }

  void Write(int group, const typename F::Element (&values)[kSize]) {
#pragma HLS INLINE
    const int first = group * kSize % F::kLanes;
    for (int i = 0; i < kSize; ++i) lanes_[first + i] = values[i];
    if (first + kSize < F::kLanes && group + 1 < PartsOf(F::kChannels, kSize)) return;
    typename F::Word word = 0;
    for (int lane = 0; lane < F::kLanes; ++lane) {
      word.range((lane + 1) * F::kBits - 1, lane * F::kBits) = ToBits(lanes_[lane]);
    }
    F::Send(word, stream_);
  }

 private:
  typename F::Stream& stream_;
  typename F::Element lanes_[F::kLanes] = {};
};

}  // namespace fpga
