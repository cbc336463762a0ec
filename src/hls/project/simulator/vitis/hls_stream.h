// A kernel's port. Unlike the stream of Vitis's own C simulation, it has a depth.
#pragma once

#include "../fifo.h"

namespace hls {

template <class Packet>
class stream {  // NOLINT(readability-identifier-naming)
 public:
  explicit stream(simulator::Fifo& fifo) : fifo_(fifo) { fifo.RequireWordBytes(kBytes); }

  Packet read() {
    Packet packet;
    fifo_.Pop(&packet.data, kBytes);
    return packet;
  }
  void write(const Packet& packet) { fifo_.Push(&packet.data, kBytes); }

 private:
  static constexpr size_t kBytes = sizeof(Packet::data);

  simulator::Fifo& fifo_;
};

}  // namespace hls
