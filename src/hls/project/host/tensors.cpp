// Between the model's order of elements and the streams'.
#include <cstring>

#include "design.h"

namespace host {
namespace {

// Calls copy(byte in the model's order, byte in the stream's) for each element.
template <class Copy>
void ForEachElement(const Port& port, size_t count, Copy copy) {
  for (size_t sample = 0; sample < count; ++sample) {
    for (size_t pixel = 0; pixel < port.pixels; ++pixel) {
      for (size_t channel = 0; channel < port.channels; ++channel) {
        const size_t own =
            port.channels_first ? channel * port.pixels + pixel : pixel * port.channels + channel;
        copy(
            (sample * port.pixels * port.channels + own) * port.element_bytes,
            ((sample * port.pixels + pixel) * port.padded_channels + channel) * port.element_bytes);
      }
    }
  }
}

}  // namespace

void RunTensors(int count, const std::vector<const void*>& inputs,
                const std::vector<void*>& outputs, const Runner& runner) {
  if (count == 0) return;
  const Design& design = TheDesign();
  Memories memories;
  for (const Weights& each : design.weights) memories[each.kernel].assign(each.begin, each.end);
  for (const std::vector<Port>* side : {&design.inputs, &design.outputs}) {
    for (const Port& port : *side) {
      memories[port.kernel].resize(count * port.pixels * port.padded_channels * port.element_bytes);
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Port& port = design.inputs[i];
    char* memory = memories[port.kernel].data();
    ForEachElement(port, count, [&](size_t own, size_t streamed) {
      std::memcpy(memory + streamed, static_cast<const char*>(inputs[i]) + own, port.element_bytes);
    });
  }
  runner(count, memories);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Port& port = design.outputs[i];
    const char* memory = memories[port.kernel].data();
    ForEachElement(port, count, [&](size_t own, size_t streamed) {
      std::memcpy(static_cast<char*>(outputs[i]) + own, memory + streamed, port.element_bytes);
    });
  }
}

}  // namespace host
