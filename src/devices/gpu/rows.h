#pragma once

#include <functional>

#include "devices/gpu/kernels.h"

namespace ridgeline::gpu {

// A kernel whose elements fall into rows that are reduced. Long rows get a group of threads each,
// and others one thread.
class Rows {
 public:
  using Element = std::function<std::string()>;  // May emit lines, and gives a value.

  // A row runs through `axes` of the layout.
  Rows(KernelSource& code, const Layout& layout, const Axes& axes);

  int64_t length() const { return length_; }
  // Of the element in the loops below.
  const Position& position() const { return position_; }
  // The same where the row's axes have size 1.
  Position RowPosition() const { return {position_.shape, {position_.parts.front()}}; }

  // Folds the row's elements, and returns the name of the result, which every thread has.
  std::string Fold(Function function, DataType type, const std::string& identity,
                   const Element& element);
  std::string Sum(DataType type, const Element& element);

  void ForEach(const std::function<void()>& body, int64_t first = 0);
  // Has one thread run the body.
  void Once(const std::function<void()>& body);

 private:
  KernelSource& code_;
  Position position_;
  int64_t length_;
  int64_t threads_ = 1;
  int64_t lanes_ = 1;  // The partial results that one thread keeps, for a CPU to vectorise.
  int folds_ = 0;
};

}  // namespace ridgeline::gpu
