#include "runtime/binding_cache.h"

#include <algorithm>
#include <cstring>

#include "runtime/binder.h"
#include "runtime/inline_vector.h"

namespace ridgeline::runtime {
namespace {

using Key = InlineVector<int64_t, 128>;

// A binding's size follows the stage's, so a long stage keeps fewer.
size_t Capacity(const Stage& stage) {
  constexpr size_t kInstructionBudget = 32768;
  return std::clamp<size_t>(kInstructionBudget / (stage.instructions.size() + 1), 4, 64);
}

void AppendElements(const Tensor& tensor, Key& key) {
  const auto element_size = static_cast<int64_t>(SizeOf(tensor.type()));
  for (int64_t index = 0, size = tensor.size(); index < size; ++index) {
    const int64_t offset = OffsetOf(index, tensor.shape(), tensor.strides());
    int64_t bits = 0;
    std::memcpy(&bits, tensor.raw_data() + offset * element_size, element_size);
    key.push_back(bits);
  }
}

}  // namespace

BindingCache::BindingCache(const Stage& stage) : stage_(stage), recent_(Capacity(stage)) {}

std::shared_ptr<const Binding> BindingCache::Get(std::span<const Tensor* const> inputs) {
  Key key;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = *inputs[i];
    key.push_back(static_cast<int64_t>(input.rank()));
    for (const int64_t size : input.shape()) key.push_back(size);
    for (const int64_t stride : input.strides()) key.push_back(stride);
    if (stage_.inputs[i].keyed) AppendElements(input, key);
  }
  std::shared_ptr<const Binding> binding = recent_.Find(key.span());
  if (binding == nullptr) {
    binding = std::make_shared<const Binding>(Bind(stage_, inputs));
    recent_.Insert(key.span(), binding);
  }
  return binding;
}

}  // namespace ridgeline::runtime
