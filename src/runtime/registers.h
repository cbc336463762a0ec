#pragma once

#include <map>
#include <span>
#include <utility>
#include <vector>

#include "device/queue.h"
#include "runtime/inline_vector.h"
#include "runtime/observer.h"
#include "runtime/stages.h"

namespace ridgeline::runtime {

inline Tensor Transfer(const Tensor& tensor, DeviceMemory* memory, Allocator& host,
                       Observer* observer) {
  return observer != nullptr ? observer->Transfer(tensor, memory, host) : tensor.To(memory, host);
}

// The tensors that pass between the stages of one run.
class Registers {
 public:
  Registers(size_t count, Allocator& host, Observer* observer) : host_(host), observer_(observer) {
    for (size_t i = 0; i < count; ++i) tensors_.push_back(nullptr);
  }

  std::span<const Tensor*> tensors() { return tensors_.span(); }

  // An undefined tensor frees what the register held.
  void Store(size_t index, Tensor tensor) {
    owned_.resize(tensors().size());  // Only the first call allocates, and most runs make none.
    owned_[index] = std::move(tensor);
    tensors()[index] = &owned_[index];
    copies_.erase(copies_.lower_bound({index, nullptr}), copies_.lower_bound({index + 1, nullptr}));
  }

  void Gather(const Stage& stage, InlineVector<const Tensor*>& inputs) {
    for (const Stage::Input& input : stage.inputs) {
      const Tensor* tensor = tensors()[input.source];
      DeviceMemory* memory = input.keyed ? nullptr : stage.queue;
      const bool moves = tensor->memory() != memory && (input.read || input.keyed);
      inputs.push_back(moves ? &CopyIn(memory, input.source) : tensor);
    }
  }

 private:
  const Tensor& CopyIn(DeviceMemory* memory, size_t index) {
    Tensor& copy = copies_[{index, memory}];
    if (!copy.defined()) copy = Transfer(*tensors()[index], memory, host_, observer_);
    return copy;
  }

  Allocator& host_;
  Observer* observer_;
  std::map<std::pair<size_t, DeviceMemory*>, Tensor> copies_;
  InlineVector<const Tensor*> tensors_;
  std::vector<Tensor> owned_;
};

}  // namespace ridgeline::runtime
