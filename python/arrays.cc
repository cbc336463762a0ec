#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "arguments.h"
#include "device_tensor.h"
#include "ridgeline/device_memory.h"
#include "ridgeline/sequence.h"

namespace ridgeline::python {
namespace {

using Code = nb::dlpack::dtype_code;

struct TypeNames {
  DataType type;
  int numpy;
  Code dlpack;
};

// NumPy has no bfloat16 of its own: the ml_dtypes package registers one.
constexpr TypeNames kTypes[] = {
    {DataType::kF32, NPY_FLOAT32, Code::Float},
    {DataType::kI64, NPY_INT64, Code::Int},
    {DataType::kI32, NPY_INT32, Code::Int},
    {DataType::kBool, NPY_BOOL, Code::Bool},
    {DataType::kU8, NPY_UINT8, Code::UInt},
    {DataType::kI8, NPY_INT8, Code::Int},
    {DataType::kF16, NPY_FLOAT16, Code::Float},
    {DataType::kF64, NPY_FLOAT64, Code::Float},
    {DataType::kI16, NPY_INT16, Code::Int},
    {DataType::kU16, NPY_UINT16, Code::UInt},
    {DataType::kU32, NPY_UINT32, Code::UInt},
    {DataType::kU64, NPY_UINT64, Code::UInt},
    {DataType::kI64, NPY_LONGLONG, Code::Int},
    {DataType::kU64, NPY_ULONGLONG, Code::UInt},
    {DataType::kC64, NPY_COMPLEX64, Code::Complex},
    {DataType::kC128, NPY_COMPLEX128, Code::Complex},
    {DataType::kBF16, NPY_NOTYPE, Code::Bfloat},
};

nb::object Take(void* new_reference) {
  if (new_reference == nullptr) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(new_reference));
}

PyArrayObject* AsArray(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

DataType TypeOf(PyArrayObject* array) {
  for (const TypeNames& names : kTypes) {
    if (names.numpy == PyArray_TYPE(array)) return names.type;
  }
  const std::string_view scalar_type = PyArray_DESCR(array)->typeobj->tp_name;
  return scalar_type == "ml_dtypes.bfloat16" ? DataType::kBF16 : DataType::kUndefined;
}

DataType TypeOf(nb::dlpack::dtype dtype) {
  for (const TypeNames& names : kTypes) {
    if (dtype == ToDlpackType(names.type)) return names.type;
  }
  return DataType::kUndefined;
}

bool FitsLayout(PyArrayObject* array) {
  const npy_intp size_bits = PyArray_ITEMSIZE(array) - 1;  // Every size is a power of two.
  for (int axis = 0; axis < PyArray_NDIM(array); ++axis) {
    if (PyArray_DIM(array, axis) > 1 && (PyArray_STRIDE(array, axis) & size_bits) != 0) {
      return false;
    }
  }
  return PyArray_ISNOTSWAPPED(array);
}

}  // namespace

void ImportNumpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

nb::object ToDtype(DataType type) {
  if (type == DataType::kBF16) {
    return nb::module_::import_("numpy").attr("dtype")(
        nb::module_::import_("ml_dtypes").attr("bfloat16"));
  }
  for (const TypeNames& names : kTypes) {
    if (names.type == type) return Take(PyArray_DescrFromType(names.numpy));
  }
  return nb::none();
}

nb::dlpack::dtype ToDlpackType(DataType type) {
  const Code code = std::ranges::find(kTypes, type, &TypeNames::type)->dlpack;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * SizeOf(type)), 1};
}

nb::object ToArray(const Tensor& tensor) {
  if (!tensor.defined()) return nb::none();
  if (tensor.memory() != nullptr) return nb::cast(DeviceTensor{tensor});
  if (IsSequence(tensor.type())) {
    nb::list items;
    for (const Tensor& item : ItemsOf(tensor)) items.append(ToArray(item));
    return items;
  }
  using Owner = std::shared_ptr<const void>;
  auto* dtype = reinterpret_cast<PyArray_Descr*>(ToDtype(tensor.type()).release().ptr());
  nb::object array = Take(PyArray_NewFromDescr(
      &PyArray_Type, dtype, static_cast<int>(tensor.rank()), tensor.shape().data(),
      /*strides=*/nullptr, tensor.raw_data(), NPY_ARRAY_WRITEABLE, /*obj=*/nullptr));
  nb::object base = Take(PyCapsule_New(new Owner(tensor.owner()), nullptr, [](PyObject* capsule) {
    delete static_cast<Owner*>(PyCapsule_GetPointer(capsule, nullptr));
  }));
  if (PyArray_SetBaseObject(AsArray(array), base.release().ptr()) < 0) throw nb::python_error();
  return array;
}

NamedTensors BorrowedArrays::Borrow(const nb::dict& arrays, std::span<const TensorInfo> declared) {
  NamedTensors tensors;
  tensors.reserve(arrays.size());
  for (const auto& [key, value] : arrays) {
    std::string name = ToText(key, "a tensor's name");
    const auto info = PyArray_Check(value.ptr())
                          ? declared.end()
                          : std::ranges::find(declared, name, &TensorInfo::name);
    Tensor tensor = info != declared.end() ? BorrowContainer(value, name, info->type)
                                           : BorrowArray(value, name);
    tensors.emplace_back(std::move(name), std::move(tensor));
  }
  return tensors;
}

Tensor BorrowedArrays::BorrowContainer(nb::handle object, const std::string& name, DataType type) {
  if (IsOptional(type) && object.is_none()) return {};
  if (!IsSequence(type)) return BorrowArray(object, name);
  if (!nb::isinstance<nb::list>(object) && !nb::isinstance<nb::tuple>(object)) {
    ThrowWrongType(Subject(name), "a list of arrays", object);
  }
  std::vector<Tensor> items;
  for (const nb::handle item : object) items.push_back(BorrowArray(item, name));
  return MakeSequence(std::move(items));
}

Tensor BorrowedArrays::BorrowArray(nb::handle value, const std::string& name) {
  nb::object object = nb::borrow(value);
  if (!PyArray_Check(object.ptr()) && PyArray_IsScalar(object.ptr(), Generic)) {
    if (access_ == Access::kWrite) Refuse(name, "is read-only");
    object = Take(PyArray_FromScalar(object.ptr(), nullptr));
  }
  return PyArray_Check(object.ptr()) ? BorrowNumpy(std::move(object), name)
                                     : BorrowDlpack(object, name);
}

Tensor BorrowedArrays::BorrowNumpy(nb::object object, const std::string& name) {
  PyArrayObject* array = AsArray(object);
  const DataType type = TypeOf(array);
  if (type == DataType::kUndefined) {
    const nb::str dtype(nb::handle(reinterpret_cast<PyObject*>(PyArray_DESCR(array))));
    Refuse(name, std::string("has the unsupported type ") + dtype.c_str());
  }
  if (access_ == Access::kWrite && !PyArray_ISWRITEABLE(array)) Refuse(name, "is read-only");
  if (!FitsLayout(array)) {
    if (access_ == Access::kWrite) {
      Refuse(name, "needs native byte order, and strides that are multiples of its item size");
    }
    object = object.attr("astype")(ToDtype(type), "C");
    array = AsArray(object);
  }
  const int rank = PyArray_NDIM(array);
  Layout layout = {type, Shape(PyArray_DIMS(array), PyArray_DIMS(array) + rank),
                   Strides(PyArray_STRIDES(array), PyArray_STRIDES(array) + rank)};
  for (int64_t& stride : layout.strides) stride /= PyArray_ITEMSIZE(array);
  owners_.emplace_back(std::move(object));
  return {std::move(layout), PyArray_DATA(array)};
}

Tensor BorrowedArrays::BorrowDlpack(nb::handle object, const std::string& name) {
  if (nb::isinstance<DeviceTensor>(object)) return nb::cast<const DeviceTensor&>(object).tensor;
  // PyTorch may keep a tensor's sign or conjugation in a flag, which DLPack drops.
  for (const auto& [flag, resolve] :
       {std::pair("is_neg", "resolve_neg"), {"is_conj", "resolve_conj"}}) {
    if (!nb::hasattr(object, flag) || !nb::cast<bool>(object.attr(flag)())) continue;
    if (access_ == Access::kWrite)
      Refuse(name, std::string("is a negated view; use ") + resolve + "()");
    return BorrowDlpack(object.attr(resolve)(), name);
  }
  nb::ndarray<nb::ro> array;
  if (nb::ndarray<> writable; access_ == Access::kWrite && nb::try_cast(object, writable, false)) {
    array = nb::ndarray<nb::ro>(writable);
  } else if (nb::try_cast(object, array, false) && array.is_valid() && access_ == Access::kWrite) {
    Refuse(name, "is read-only");
  }
  if (!array.is_valid()) {
    try {
      // nanobind drops the exporter's reason for refusing, so ask again.
      if (nb::hasattr(object, "__dlpack__")) object.attr("__dlpack__")();
    } catch (const nb::python_error& error) {
      ThrowWithCause(Subject(name), error);
    }
    ThrowWrongType(Subject(name), "a NumPy array or a DLPack tensor", object);
  }
  const size_t rank = array.ndim();
  Layout layout = {TypeOf(array.dtype()), Shape(array.shape_ptr(), array.shape_ptr() + rank),
                   Strides(array.stride_ptr(), array.stride_ptr() + rank)};
  if (layout.type == DataType::kUndefined) Refuse(name, "has an unsupported type");
  owners_.emplace_back(array);
  if (array.device_type() == nb::device::cpu::value ||
      array.device_type() == nb::device::cuda_host::value) {
    return {std::move(layout), const_cast<void*>(array.data())};
  }
  try {
    const DlpackPlace place{array.device_type(), array.device_id(), array.data_handle(),
                            array.byte_offset()};
    DeviceMemory* memory = lenders_.emplace_back(&DeviceMemory::Of(place));
    return {std::move(layout), memory->Import(place), nullptr, memory};
  } catch (const Error& error) {
    Refuse(name, std::string("is not in host memory, and ") + error.what());
  }
}

void BorrowedArrays::WaitForDevices() const {
  for (DeviceMemory* memory : lenders_) memory->Synchronize();
}

std::string BorrowedArrays::Subject(const std::string& name) const {
  return (access_ == Access::kRead ? "input '" : "out '") + Printable(name) + "'";
}

void BorrowedArrays::Refuse(const std::string& name, std::string_view problem) const {
  throw InvalidError(Subject(name) + " " + Printable(problem));
}

void ForEachSample(nb::handle samples, std::span<const TensorInfo> declared,
                   const std::function<void(const NamedTensors&)>& visit) {
  const auto take = [&](nb::handle feeds) {
    BorrowedArrays sources(BorrowedArrays::Access::kRead);
    const NamedTensors inputs = sources.Borrow(ToDict(feeds, "a sample"), declared);
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    const nb::gil_scoped_release release;
    visit(inputs);
  };
  if (nb::hasattr(samples, "keys")) return take(samples);
  if (!nb::isinstance<nb::iterable>(samples) || nb::isinstance<nb::str>(samples)) {
    ThrowWrongType("samples", "a dict of inputs, or an iterable of them", samples);
  }
  for (const nb::handle feeds : samples) take(feeds);
}

}  // namespace ridgeline::python
