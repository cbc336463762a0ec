#pragma once

#include <ATen/core/ivalue.h>

#include <memory>
#include <span>
#include <vector>

#include "tensors.h"

namespace ridgeline::adapter {

// An operator, lowered for one signature. `_lower.py` writes the lists.
struct Recipe {
  static constexpr int64_t kNone = -1;
  static constexpr int64_t kRandom = -2;

  struct Input {
    int64_t argument;     // For a random word, the generator, if there is one.
    int64_t item;         // In a list of tensors; or kNone, or kRandom.
    at::ScalarType type;  // To which a number is converted.
  };
  struct Result {
    int64_t position;  // Among the operator's.
    int64_t argument;  // The tensor that it is written to, or kNone.
    bool resizes;      // Whether that is an `out` argument.
    at::ScalarType type;
  };

  std::unique_ptr<EagerProgram> program;
  std::vector<Input> inputs;
  std::vector<Result> results;
  size_t result_count = 0;
};

// One run of a recipe.
class Call final : private EagerResults {
 public:
  Call(const Recipe& recipe, std::span<const c10::IValue> arguments, c10::Device device)
      : recipe_(recipe), arguments_(arguments), device_(device), results_(recipe.result_count) {}

  // False if the arguments do not suit it.
  bool Run();

  std::span<at::Tensor> results() { return results_; }

 private:
  struct alignas(8) Number {
    std::byte bytes[8];
  };

  EagerTensor Read(const Recipe::Input& input);
  EagerTensor ReadNumber(const at::Scalar& value, at::ScalarType type);
  EagerTensor Place(size_t index, const EagerTensor& wanted) override;

  const Recipe& recipe_;
  std::span<const c10::IValue> arguments_;
  c10::Device device_;
  // These never move, since Run reserves their room.
  c10::SmallVector<TensorView, 8> views_;
  c10::SmallVector<Number, 8> numbers_;
  c10::SmallVector<at::Tensor, 4> resolved_;
  c10::SmallVector<at::Tensor, 4> results_;
  bool has_empty_input_ = false;
};

}  // namespace ridgeline::adapter
