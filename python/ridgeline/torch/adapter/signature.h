// All that decides how a call is lowered: types, ranks and options, but no sizes or amounts.
#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>
#include <c10/util/hash.h>

#include <optional>
#include <span>

namespace ridgeline::adapter {

// How much of an argument a lowering looks at.
enum class Detail : uint8_t {
  kKind,     // A number's type, and whether it is 0 or 1. A tensor's type and rank.
  kOutline,  // Of a tensor, also which sizes are 0 or 1.
  kWhole,    // A number's value. A tensor's sizes.
};

struct Signature {
  Signature(std::span<const c10::IValue> arguments, std::span<const Detail> details);

  using Words = c10::SmallVector<int64_t, 48>;
  struct Hash {
    size_t operator()(const Words& words) const { return c10::hash<c10::IntArrayRef>()(words); }
  };

  Words words;
  std::optional<c10::Device> device;

 private:
  void Add(const c10::IValue& argument, Detail detail);
  void AddTensor(const at::Tensor& tensor, Detail detail);
  void AddNumber(const at::Scalar& number, Detail detail);
};

}  // namespace ridgeline::adapter
