#pragma once

#include <cstddef>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

namespace simulator {

class Fifo;

// Lets the other kernels run, until the FIFO may have changed.
void WaitFor(const Fifo& fifo, bool is_full);

// One `stream_connect` line.
class Fifo {
 public:
  Fifo(std::string name, size_t depth) : name_(std::move(name)), depth_(depth) {}

  const std::string& name() const { return name_; }
  size_t depth() const { return depth_; }
  size_t size() const { return size_; }

  void RequireWordBytes(size_t bytes) {
    if (words_.empty()) words_.resize(depth_ * bytes);
    if (words_.size() != depth_ * bytes) throw std::runtime_error(name_ + " joins two widths");
  }

  void Push(const void* word, size_t bytes) {
    while (size_ == depth_) WaitFor(*this, true);
    std::memcpy(&words_[Wrapped(first_ + size_++) * bytes], word, bytes);
  }

  void Pop(void* word, size_t bytes) {
    while (size_ == 0) WaitFor(*this, false);
    std::memcpy(word, &words_[first_ * bytes], bytes);
    first_ = Wrapped(first_ + 1);
    --size_;
  }

 private:
  size_t Wrapped(size_t place) const { return place < depth_ ? place : place - depth_; }

  std::string name_;
  size_t depth_;
  std::vector<char> words_;
  size_t first_ = 0;
  size_t size_ = 0;
};

}  // namespace simulator
