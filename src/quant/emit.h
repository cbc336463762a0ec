// From a scheme to the changes that make the model's file a quantised one.
//
// A layer's result keeps its name, as the dequantised form of its integers, so the nodes that stay
// need no change. Where they only move elements, the passes put them on the integers again.
#pragma once

#include <string>
#include <string_view>

#include "formats/onnx/writer.h"
#include "quant/scheme.h"

namespace ridgeline::quant {

// In EmitAlone's model, a layer's result has this after its name.
inline constexpr std::string_view kAlone = ":alone";

struct Emitted {
  onnx::Changes changes;
  FixedPointTable table;
};

// With the integer operators of the "ridgeline" domain.
Emitted EmitIntegers(const Scheme& scheme);

// The same layers beside the float model, each reading that model's tensors.
Emitted EmitAlone(const Scheme& scheme);

// With QuantizeLinear and DequantizeLinear around the float operators of this opset.
Emitted EmitQdq(const Scheme& scheme, int64_t opset);

}  // namespace ridgeline::quant
