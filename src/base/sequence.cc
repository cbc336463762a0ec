#include "ridgeline/sequence.h"

#include <memory>
#include <utility>

#include "base/append_item.h"
#include "base/check.h"

namespace ridgeline {
namespace {

// What a sequence's Tensor points to: the first `size` items of a list.
struct Sequence {
  std::shared_ptr<std::vector<Tensor>> list;
  size_t size;
  bool may_grow;
};

Tensor Wrap(std::shared_ptr<std::vector<Tensor>> list, bool may_grow) {
  const size_t size = list->size();
  const auto sequence = std::make_shared<Sequence>(Sequence{std::move(list), size, may_grow});
  return {Layout{SequenceOf(DataType::kUndefined)}, sequence.get(), sequence};
}

const Sequence& Unwrap(const Tensor& tensor) {
  RIDGELINE_REQUIRE(IsSequence(tensor.type()), "a {} tensor was read as a sequence",
                    NameOf(tensor.type()));
  return *reinterpret_cast<const Sequence*>(tensor.raw_data());
}

}  // namespace

Tensor MakeSequence(std::vector<Tensor> items) {
  for (const Tensor& item : items) {
    RIDGELINE_REQUIRE(SizeOf(item.type()) > 0, "the items of a sequence must be tensors");
    RIDGELINE_REQUIRE(item.memory() == nullptr, "the items of a sequence must be on the host");
  }
  return Wrap(std::make_shared<std::vector<Tensor>>(std::move(items)), /*may_grow=*/false);
}

std::span<const Tensor> ItemsOf(const Tensor& sequence) {
  const Sequence& contents = Unwrap(sequence);
  return {contents.list->data(), contents.size};
}

Tensor AppendItem(const Tensor& sequence, Tensor item) {
  const Sequence& contents = Unwrap(sequence);
  std::shared_ptr<std::vector<Tensor>> list = contents.list;
  if (!contents.may_grow || list->size() != contents.size) {
    const std::span<const Tensor> items = ItemsOf(sequence);
    list = std::make_shared<std::vector<Tensor>>(items.begin(), items.end());
  }
  list->push_back(std::move(item));
  return Wrap(std::move(list), /*may_grow=*/true);
}

}  // namespace ridgeline
