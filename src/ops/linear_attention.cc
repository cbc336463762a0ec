#include "ops/linear_attention.h"

#include <algorithm>

#include "base/check.h"
#include "ops/parameters.h"

namespace ridgeline {
namespace {

enum Input : uint8_t { kQ, kK, kV, kDecay, kBeta, kState };

void RequireFloats(const Fact& x, const Dims& shape, std::string_view name) {
  RequireType(x, DataType::kF32, name);
  RequireShape(x, shape, name);
}

struct State {
  // out = row x S.
  void Read(const float* row, float* out) const {
    std::fill_n(out, width, 0.0F);
    for (int64_t i = 0; i < depth; ++i) {
      for (int64_t j = 0; j < width; ++j) out[j] += row[i] * data[i * width + j];
    }
  }

  void Decay(const float* factors) const {
    for (int64_t i = 0; i < depth; ++i) {
      for (int64_t j = 0; j < width; ++j) data[i * width + j] *= factors[i];
    }
  }

  void Write(const float* key, const float* value) const {
    for (int64_t i = 0; i < depth; ++i) {
      for (int64_t j = 0; j < width; ++j) data[i * width + j] += key[i] * value[j];
    }
  }

  float* data;
  int64_t depth;
  int64_t width;
};

}  // namespace

std::string LinearAttention::Attributes() const {
  return fmt::format("corrects={} keeps_states={}", corrects, keeps_states);
}

std::vector<Fact> LinearAttention::Infer(Facts inputs) const {
  RequireInputCount(inputs, 6, 6);
  const Dims& q = inputs[kQ]->dims();
  const Dims& v = inputs[kV]->dims();
  RIDGELINE_REQUIRE(q.size() == 4 && v.size() == 4, "queries and values must have 4 axes");
  RIDGELINE_REQUIRE(v[1] != 0 && !Conflict(FloorDivide(q[1], v[1]) * v[1], q[1]),
                    "{} query heads cannot share {} states", q[1].ToString(), v[1].ToString());
  const Dims state = {q[0], v[1], q[3], v[3]};
  RequireFloats(*inputs[kQ], q, "the queries");
  RequireFloats(*inputs[kK], {q[0], v[1], q[2], q[3]}, "the keys");
  RequireFloats(*inputs[kV], {q[0], v[1], q[2], v[3]}, "the values");
  RequireFloats(*inputs[kDecay], inputs[kK]->dims(), "the decay");
  RequireFloats(*inputs[kBeta], {q[0], v[1], q[2]}, "beta");
  RequireFloats(*inputs[kState], state, "the state");
  std::vector<Fact> outputs = {{DataType::kF32, Dims{q[0], q[1], q[2], v[3]}},
                               {DataType::kF32, state}};
  if (keeps_states) outputs.push_back({DataType::kF32, Dims{q[0], q[2], v[1], q[3], v[3]}});
  return outputs;
}

void LinearAttention::Compute(std::span<const Tensor> inputs,
                              std::span<const Tensor> outputs) const {
  const Shape& shape = inputs[kK].shape();
  const int64_t heads = shape[1];
  const int64_t steps = shape[2];
  const int64_t depth = shape[3];
  const int64_t width = inputs[kV].shape()[3];
  const int64_t readers = inputs[kQ].shape()[1] / heads;
  const auto input = [&](Input index) { return inputs[index].data<float>(); };
  std::copy_n(input(kState), inputs[kState].size(), outputs[1].data<float>());
  std::vector<float> corrected(width);
  for (int64_t head = 0; head < shape[0] * heads; ++head) {
    const State state{outputs[1].data<float>() + head * depth * width, depth, width};
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t row = head * steps + step;
      const float* key = input(kK) + row * depth;
      const float* value = input(kV) + row * width;
      state.Decay(input(kDecay) + row * depth);
      if (corrects) {
        state.Read(key, corrected.data());
        for (int64_t j = 0; j < width; ++j) {
          corrected[j] = input(kBeta)[row] * (value[j] - corrected[j]);
        }
      }
      state.Write(key, corrects ? corrected.data() : value);
      for (int64_t reader = head * readers; reader < (head + 1) * readers; ++reader) {
        const int64_t query = reader * steps + step;
        state.Read(input(kQ) + query * depth, outputs[0].data<float>() + query * width);
      }
      if (!keeps_states) continue;
      const int64_t place = (head / heads * steps + step) * heads + head % heads;
      std::copy_n(state.data, depth * width, outputs[2].data<float>() + place * depth * width);
    }
  }
}

}  // namespace ridgeline
