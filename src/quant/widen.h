// Choosing the layers that get 16 bits.
#pragma once

#include <vector>

#include "base/function_ref.h"
#include "quant/scheme.h"

namespace ridgeline::quant {

// The model's output SNR with these widths. A quick figure may rest on fewer samples.
using WidthJudge = FunctionRef<double(const Widths& widths, bool quick)>;

// Returns `widths` with some of the `candidates` at 16 bits: enough to reach the target, and none
// that could be spared. Throws if all of them are not enough.
Widths Widen(const Widths& widths, std::vector<size_t> candidates, const QuantizeOptions& options,
             WidthJudge judge);

}  // namespace ridgeline::quant
