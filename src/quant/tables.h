// Fitting a Lookup to a function.
#pragma once

#include "ops/integer_functions.h"
#include "quant/scheme.h"

namespace ridgeline::quant {

struct FittedTable {
  Lookup op;
  std::vector<int16_t> entries;
  double unit;  // Of the result.
};

// The smallest table whose error is lost in the layer's rounding, or else the best one.
FittedTable FitTable(const Scheme& scheme, size_t layer);

}  // namespace ridgeline::quant
