#include "ops/fourier.h"

#include "base/type_dispatch.h"
#include "ops/fourier_plan.h"
#include "ops/indexing.h"
#include "ops/parameters.h"

namespace ridgeline {

std::string Fourier::Attributes() const {
  return fmt::format("{}{}", inverse ? "inverse" : "forward", one_sided ? " one_sided" : "");
}

std::vector<Fact> Fourier::Infer(Facts inputs) const {
  RequireInputCount(inputs, 2, 3);
  const Fact& x = *inputs[kX];
  RIDGELINE_REQUIRE(IsFloat(x.type), "it is not defined for {}", NameOf(x.type));
  for (const Fact* parameter : inputs.subspan(kAxis)) {
    RequireType(*parameter, DataType::kI64, "each of the axis and the length");
    RequireOneElement(*parameter, "each of the axis and the length");
  }
  if (!x.shape) return {{x.type}};
  const bool suits =
      x.rank() >= 2 && (one_sided ? !Conflict(x.dims().back(), inverse ? 2 : 1)
                                  : !Conflict(x.dims().back(), 1) || !Conflict(x.dims().back(), 2));
  RIDGELINE_REQUIRE(suits, "the signal {} needs a last axis of size {} after its own", x.ToString(),
                    !one_sided ? "1 or 2"
                    : inverse  ? "2"
                               : "1");
  const std::optional<Axes> given_axis = inputs[kAxis]->KnownIntegers();
  Dims shape = given_axis ? x.dims() : UnknownDims(x.rank());
  shape.back() = inverse && one_sided ? 1 : 2;
  if (!given_axis) return {{x.type, std::move(shape)}};
  const int64_t axis = NormalizeAxis(given_axis->front(), x.rank());
  RIDGELINE_REQUIRE(axis + 1 < std::ssize(shape), "the last axis cannot be transformed");
  Dim length = inverse && one_sided ? 2 * (shape[axis] - 1) : shape[axis];
  if (inputs.size() > kLength) length = inputs[kLength]->contents.value_or(UnknownDims(1)).front();
  RIDGELINE_REQUIRE(!length.known() || (length.value() >= 1 && length.value() <= kMaxLength),
                    "the length must be from 1 to {}, not {}", kMaxLength, length.value());
  shape[axis] = one_sided && !inverse ? FloorDivide(length, 2) + 1 : length;
  return {{x.type, std::move(shape)}};
}

void Fourier::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const FourierPlan plan(*this, inputs[kX].layout(), outputs[0].layout(), inputs[kAxis],
                         inputs.size() > kLength ? &inputs[kLength] : nullptr);
  std::vector<Fft::Complex> work(2 * plan.fft.size());
  plan.Run(inputs[kX].raw_data(), outputs[0].raw_data(), 0, plan.count, work.data());
}

}  // namespace ridgeline
