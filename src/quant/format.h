// The format of one tensor, and how its range is chosen.
#pragma once

#include <span>
#include <string>

#include "quant/statistics.h"
#include "ridgeline/quantize.h"

namespace ridgeline::quant {

// real = integer * step.
struct Format {
  DataType type() const {
    return bits == 16 ? DataType::kI16 : is_signed ? DataType::kI8 : DataType::kU8;
  }
  double Greatest() const { return (1 << (is_signed ? bits - 1 : bits)) - 1; }
  double Least() const { return is_signed ? -1 - Greatest() : 0; }

  // For a table or a report.
  FixedPointFormat Describe(std::string integers) const;

  int bits = 16;
  bool is_signed = true;
  Channelwise step;
};

// The least step from `step` up that the options allow, and that a float32 holds.
double AllowedStep(double step, const QuantizeOptions& options);

// The 8-bit format that tensors share. With `by_channel` there is one, whose channels are
// equalised.
Format ByteFormat(std::span<const Statistics* const> tensors, bool by_channel,
                  const QuantizeOptions& options);

}  // namespace ridgeline::quant
