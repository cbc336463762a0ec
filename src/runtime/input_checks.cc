#include "runtime/input_checks.h"

#include <algorithm>
#include <string>
#include <variant>

#include "base/check.h"
#include "base/name_list.h"
#include "formats/declared_shape.h"
#include "ridgeline/sequence.h"

namespace ridgeline::runtime {
namespace {

bool Fits(const DeclaredDim& dim, int64_t size) {
  const auto* fixed = std::get_if<int64_t>(&dim);
  return fixed == nullptr || *fixed == size;
}

void RequireType(const TensorInfo& expected, bool fits, const Tensor& given) {
  RIDGELINE_REQUIRE(fits, "input '{}' must have type {}, not {}", expected.name,
                    NameOf(expected.type), NameOf(given.type()));
}

void CheckTensor(const TensorInfo& expected, const Tensor& given) {
  RequireType(expected, given.type() == ElementTypeOf(expected.type), given);
  RIDGELINE_REQUIRE(!expected.shape || std::ranges::equal(*expected.shape, given.shape(), Fits),
                    "input '{}' must have shape {}, not {}", expected.name,
                    DescribeShape(*expected.shape), ToString(given.shape()));
}

void Check(const TensorInfo& expected, const Tensor& given) {
  if (IsOptional(expected.type) && !given.defined()) return;
  if (IsSequence(expected.type)) {
    RequireType(expected, IsSequence(given.type()), given);
    for (const Tensor& item : ItemsOf(given)) CheckTensor(expected, item);
  } else {
    CheckTensor(expected, given);
  }
}

}  // namespace

void MatchInputs(const std::vector<TensorInfo>& expected, std::span<const size_t> required,
                 const NamedTensors& given, std::span<const Tensor*> matched) {
  for (size_t position = 0; position < given.size(); ++position) {
    const auto& [name, tensor] = given[position];
    const bool in_order = position < expected.size() && expected[position].name == name;
    const size_t index = in_order ? position : IndexOf(expected, name);
    RIDGELINE_REQUIRE(matched[index] == nullptr, "input '{}' is given twice", name);
    Check(expected[index], tensor);
    matched[index] = &tensor;
  }
  static const Tensor kAbsent;
  for (const size_t index : required) {
    if (matched[index] == nullptr && IsOptional(expected[index].type)) matched[index] = &kAbsent;
    RIDGELINE_REQUIRE(matched[index] != nullptr, "input '{}' is missing; the model's inputs are {}",
                      expected[index].name, NameList(expected, &TensorInfo::name));
  }
}

}  // namespace ridgeline::runtime
