#pragma once

#include <cstdint>

#include "devices/cpu/machine.h"
#include "ops/window.h"

namespace ridgeline::cpu {

// A window on the last two spatial axes of input 0, which it makes dense and channels-last. Earlier
// axes count as the batch. With one axis the image is a single row.
struct ImageWindows {
  ImageWindows(BindContext& context, const Window& window) {
    const Shape shape = context.RequireOrder(0, OrderWithInnermost(window.rank() + 2, 1)).shape;
    channels = shape[1];
    batch = shape[0];
    for (size_t axis = 2; axis + 2 < shape.size(); ++axis) batch *= shape[axis];
    if (window.rank() > 1) y = window.Resolve(window.rank() - 2, shape.end()[-2]);
    x = window.Resolve(window.rank() - 1, shape.back());
  }

  double RowCycles(const Machine& machine) const {
    return static_cast<double>(x.output * channels * (y.kernel * x.kernel + 4)) /
           static_cast<double>(machine.simd.lanes * sizeof(float)) *
           static_cast<double>(element_size);
  }

  void OfferBands(const Machine& machine, BindContext& context) const {
    BandOffer& offer = machine.OfferBands(context, batch * y.output, RowCycles(machine));
    offer.ReadByRows(0);
    offer.window = y;
  }

  // Calls body(window row, its index in the batch, the taps that it has of the window's height).
  template <class T, class Body>
  void ForEachRow(const Machine& machine, const Invocation& invocation, const T* in, T* out,
                  const Body& body) const {
    machine.ForRows(invocation, batch * y.output, RowCycles(machine),
                    [&](int64_t begin, int64_t end, int /*thread*/) {
                      for (int64_t row = begin; row < end; ++row) {
                        const TapRange taps = TapsInside(y, row % y.output);
                        const int64_t input_row = row / y.output * y.input + taps.first_input;
                        body(WindowRowOf<T>{in + input_row * x.input * channels,
                                            y.dilation * x.input * channels, taps.count, x,
                                            channels, out + row * x.output * channels},
                             row, taps);
                      }
                    });
  }

  int64_t element_size = sizeof(float);
  int64_t batch;
  int64_t channels;
  WindowAxis y;
  WindowAxis x;
};

}  // namespace ridgeline::cpu
