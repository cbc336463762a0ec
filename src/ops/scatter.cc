#include "ops/scatter.h"

#include <algorithm>
#include <cstring>
#include <functional>

#include "base/check.h"
#include "base/type_dispatch.h"
#include "ops/block_function.h"
#include "ops/parameters.h"
#include "ops/scalar_functions.h"

namespace ridgeline {
namespace {

template <class T>
void UpdateElements(std::optional<Function> reduction, std::span<const int64_t> places,
                    const T* updates, T* out) {
  using scalar::Wrapping;
  const auto update = [&](auto formula) {
    for (const int64_t place : places) out[place] = static_cast<T>(formula(out[place], *updates++));
  };
  if (!reduction) update([](T /*old*/, T value) { return value; });
  if (reduction == Function::kAdd) update([](T a, T b) { return Wrapping(a) + Wrapping(b); });
  if (reduction == Function::kMultiply) update([](T a, T b) { return Wrapping(a) * Wrapping(b); });
  if (reduction == Function::kMax) update([](T a, T b) { return scalar::Max(a, b); });
  if (reduction == Function::kMin) update([](T a, T b) { return scalar::Min(a, b); });
}

void UpdateRuns(std::optional<Function> reduction, std::span<const int64_t> starts, int64_t length,
                const std::byte* updates, const Tensor& out) {
  const BlockFunction combine =
      reduction ? PlainBlockFunction(*reduction, out.type(), out.type()) : nullptr;
  const size_t element_bytes = SizeOf(out.type());
  for (const int64_t start : starts) {
    std::byte* to = out.raw_data() + start * element_bytes;
    if (combine != nullptr) {
      const BlockOperand arguments[] = {{to, 0, 1}, {updates, 0, 1}};
      combine(arguments, to, 0, 1, length);
    } else {
      std::memcpy(to, updates, length * element_bytes);
    }
    updates += length * element_bytes;
  }
}

}  // namespace

std::string Scatter::Attributes() const {
  return fmt::format("{} reduction={}", addressing.ToString(),
                     reduction ? NameOf(*reduction) : "none");
}

std::vector<Fact> Scatter::Infer(Facts inputs) const {
  RequireInputCount(inputs, 3, 3);
  const Fact& x = *inputs[0];
  const Fact& updates = *inputs[2];
  RequireType(updates, x.type, "the updates");
  const std::optional<Dims> named = addressing.NamedShape(x, *inputs[1]);
  RIDGELINE_REQUIRE(
      !named || !updates.shape || std::ranges::equal(*named, updates.dims(), std::not_fn(Conflict)),
      "the updates have shape {}, but the indices name {}", ToString(updates.dims()),
      ToString(*named));
  return {{x.type, x.shape}};
}

void Scatter::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const Tensor& out = outputs[0];
  const size_t element_bytes = SizeOf(out.type());
  std::memcpy(out.raw_data(), inputs[0].raw_data(), out.layout().bytes());
  const std::byte* updates = inputs[2].raw_data();
  addressing.Locate(out.shape(), inputs[1], [&](std::span<const int64_t> starts, int64_t length) {
    if (length == 1 && NumberTypes::Contains(out.type())) {
      Dispatch(NumberTypes(), out.type(), [&]<class T>() {
        UpdateElements(reduction, starts, reinterpret_cast<const T*>(updates), out.data<T>());
      });
    } else {
      UpdateRuns(reduction, starts, length, updates, out);
    }
    updates += starts.size() * length * element_bytes;
  });
}

}  // namespace ridgeline
