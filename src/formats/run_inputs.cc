#include <algorithm>
#include <set>

#include "base/check.h"
#include "base/name_list.h"
#include "ridgeline/run_files.h"

namespace ridgeline {
namespace {

// Calls visit(axis, name) for each dynamic axis that has a name.
template <class Visit>
void ForEachNamedAxis(const TensorInfo& input, const Visit& visit) {
  for (size_t axis = 0; input.shape && axis < input.shape->size(); ++axis) {
    const auto* name = std::get_if<std::string>(&(*input.shape)[axis]);
    if (name != nullptr && !name->empty()) visit(axis, *name);
  }
}

TensorInfo WithSizes(const TensorInfo& input, const AxisSizes& sizes) {
  std::vector<DeclaredDim> dims = input.shape.value_or(std::vector<DeclaredDim>());
  ForEachNamedAxis(input, [&](size_t axis, const std::string& name) {
    if (const auto size = sizes.find(name); size != sizes.end()) dims[axis] = size->second;
  });
  return {input.name, input.type, input.shape ? std::optional(dims) : std::nullopt};
}

bool CountSettlesShape(const TensorInfo& input) {
  const auto is_open = [](const DeclaredDim& dim) { return dim.index() == 1; };
  return input.shape && std::ranges::count_if(*input.shape, is_open) <= 1;
}

void RequireKnownAxes(const ModelInfo& model, const AxisSizes& sizes) {
  std::set<std::string> names;
  for (const TensorInfo& input : model.inputs) {
    ForEachNamedAxis(input, [&](size_t /*axis*/, const std::string& name) { names.insert(name); });
  }
  for (const auto& [name, size] : sizes) {
    RIDGELINE_REQUIRE(names.contains(name), "the model has no dynamic axis '{}'; it has {}", name,
                      NameList(std::vector(names.begin(), names.end())));
  }
}

}  // namespace

NamedTensors ReadInputs(const ModelInfo& model, const TensorFiles& files, const AxisSizes& sizes,
                        Notes* notes) {
  RequireKnownAxes(model, sizes);
  NamedTensors inputs;
  AxisSizes seen;
  // Equal names do not prove equal sizes, so another input's are used only where they are needed.
  for (const bool first_round : {true, false}) {
    for (const auto& [name, file] : files) {
      const TensorInfo input = WithSizes(model.inputs[IndexOf(model.inputs, name)], sizes);
      if (first_round != (StoresShape(file.path) || file.shape || CountSettlesShape(input))) {
        continue;
      }
      Tensor tensor = ReadTensorFile(file, first_round ? input : WithSizes(input, seen), notes);
      ForEachNamedAxis(input, [&](size_t axis, const std::string& axis_name) {
        if (axis < tensor.rank()) seen.emplace(axis_name, tensor.shape()[axis]);
      });
      inputs.emplace_back(name, std::move(tensor));
    }
  }
  return inputs;
}

}  // namespace ridgeline
