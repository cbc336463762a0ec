// Between Python's arrays and tensors. NumPy's go through its C API, which costs a fraction of
// what the buffer protocol or DLPack do.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ridgeline/inferencer.h"

namespace ridgeline::python {

namespace nb = nanobind;

// Must be called before anything else in this file.
void ImportNumpy();

// None for DataType::kUndefined.
nb::object ToDtype(DataType type);

nb::dlpack::dtype ToDlpackType(DataType type);

// A NumPy array that shares the memory of the row-major `tensor`, and keeps it alive. A sequence
// becomes a list of such arrays, an absent optional None, and a tensor on a device a
// DeviceTensor.
nb::object ToArray(const Tensor& tensor);

// Views of the caller's arrays, valid while this lives. The views themselves hold no Python
// object, so they may be copied and dropped without the GIL.
class BorrowedArrays {
 public:
  enum class Access { kRead, kWrite };

  explicit BorrowedArrays(Access access) : access_(access) {}

  // An array that no Layout can describe is copied for kRead, and an error for kWrite.
  // Where `declared` has a sequence or an optional, a list or None is taken too.
  NamedTensors Borrow(const nb::dict& arrays, std::span<const TensorInfo> declared = {});
  Tensor BorrowArray(nb::handle value, const std::string& name);

  // Their owners may reuse those on a device once the call returns.
  void WaitForDevices() const;

 private:
  Tensor BorrowContainer(nb::handle object, const std::string& name, DataType type);
  Tensor BorrowNumpy(nb::object object, const std::string& name);
  Tensor BorrowDlpack(nb::handle object, const std::string& name);
  std::string Subject(const std::string& name) const;
  [[noreturn]] void Refuse(const std::string& name, std::string_view problem) const;

  Access access_;
  std::vector<DeviceMemory*> lenders_;
  std::vector<std::variant<nb::object, nb::ndarray<nb::ro>>> owners_;
};

// Calls `visit`, without the GIL, on a dict of inputs or on each of an iterable of them.
void ForEachSample(nb::handle samples, std::span<const TensorInfo> declared,
                   const std::function<void(const NamedTensors&)>& visit);

}  // namespace ridgeline::python
