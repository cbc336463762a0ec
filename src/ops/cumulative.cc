#include "ops/cumulative.h"

#include "base/type_dispatch.h"
#include "ops/block_function.h"
#include "ops/indexing.h"
#include "ops/parameters.h"
#include "ops/scalar_functions.h"

namespace ridgeline {
namespace {

// Along the innermost axis, the running result stays in a register.
template <class T>
void AccumulateRows(const Cumulative& op, const T* x, T* out, int64_t size, int64_t steps) {
  const bool multiplies = op.function == Function::kMultiply;
  const int64_t way = op.reverse ? -1 : 1;
  const int64_t lead = op.exclusive ? 0 : way;
  for (int64_t row = 0; row < size; row += steps) {
    int64_t i = op.reverse ? row + steps - 1 : row;
    auto running = scalar::Wrapping(op.exclusive ? static_cast<T>(multiplies) : x[i]);
    for (int64_t step = 1; step < steps; ++step, i += way) {
      out[i] = static_cast<T>(running);
      const auto term = scalar::Wrapping(x[i + lead]);
      running = multiplies ? running * term : running + term;
    }
    out[i] = static_cast<T>(running);
  }
}

}  // namespace

std::string Cumulative::Attributes() const {
  return fmt::format("{}{}{}", NameOf(function), exclusive ? " exclusive" : "",
                     reverse ? " reverse" : "");
}

std::vector<Fact> Cumulative::Infer(Facts inputs) const {
  RequireInputCount(inputs, 2, 2);
  const Fact& x = *inputs[0];
  RIDGELINE_REQUIRE(NumberTypes::Contains(x.type), "cannot accumulate {}", NameOf(x.type));
  RequireType(*inputs[1], DataType::kI64, "the axis");
  RequireOneElement(*inputs[1], "the axis");
  const std::optional<Axes> axis = inputs[1]->KnownIntegers();
  if (axis && x.shape) NormalizeAxis(axis->front(), x.rank());
  return {{x.type, x.shape}};
}

void Cumulative::Compute(std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const Tensor& x = inputs[0];
  const int64_t axis = NormalizeAxis(*inputs[1].data<int64_t>(), x.rank());
  // Each step along the axis works on a block of [outer, inner] elements.
  const int64_t steps = x.shape()[axis];
  const int64_t inner = ElementCount(std::span(x.shape()).subspan(axis + 1));
  if (inner == 1) {
    return Dispatch(NumberTypes(), x.type(), [&]<class T>() {
      AccumulateRows(*this, x.data<T>(), outputs[0].data<T>(), x.size(), steps);
    });
  }
  const int64_t stride = steps * inner;
  const int64_t outer = x.size() / stride;
  const size_t step_bytes = inner * SizeOf(x.type());
  const auto at = [&](const Tensor& tensor, int64_t step) {
    return tensor.raw_data() + (reverse ? steps - 1 - step : step) * step_bytes;
  };

  const int64_t identity = function == Function::kMultiply ? 1 : 0;
  const BlockOperand first = exclusive
                                 ? BlockOperand{reinterpret_cast<const std::byte*>(&identity), 0, 0}
                                 : BlockOperand{at(x, 0), stride, 1};
  PlainBlockFunction(Function::kCast, exclusive ? DataType::kI64 : x.type(), x.type())(
      &first, at(outputs[0], 0), stride, outer, inner);
  const BlockFunction combine = PlainBlockFunction(function, x.type(), x.type());
  // The plain loop goes row by row, so each row can read the one before it.
  const int64_t way = reverse ? -inner : inner;
  for (int64_t index = 0; index < outer && steps > 1; ++index) {
    const size_t offset = index * steps * step_bytes;
    const BlockOperand arguments[] = {{at(outputs[0], 0) + offset, way, 1},
                                      {at(x, exclusive ? 0 : 1) + offset, way, 1}};
    combine(arguments, at(outputs[0], 1) + offset, way, steps - 1, inner);
  }
}

}  // namespace ridgeline
