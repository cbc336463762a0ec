#include "calculator.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "arrays.h"
#include "device_tensor.h"
#include "ridgeline/calculator.h"

namespace ridgeline::python {
namespace {

// Calls function(x, y) on the arrays, of which `b` may be null.
template <class Function>
nb::object Call(nb::handle a, nb::handle b, const Function& function) {
  BorrowedArrays arrays(BorrowedArrays::Access::kRead);
  const Tensor x = arrays.BorrowArray(a, b.is_valid() ? "a" : "x");
  const Tensor y = b.is_valid() ? arrays.BorrowArray(b, "b") : Tensor();
  return ToArray(WithoutGil([&] {
    Tensor result = function(x, y);
    arrays.WaitForDevices();
    return result;
  }));
}

template <auto kMethod>
nb::object Binary(const Calculator& self, nb::handle a, nb::handle b) {
  return Call(a, b, [&](const Tensor& x, const Tensor& y) { return (self.*kMethod)(x, y); });
}

template <auto kMethod>
nb::object Unary(const Calculator& self, nb::handle a) {
  return Call(a, {}, [&](const Tensor& x, const Tensor& /*none*/) { return (self.*kMethod)(x); });
}

nb::object Sum(const Calculator& self, nb::handle a, const std::optional<Shape>& axes, bool keep) {
  return Call(a, {},
              [&](const Tensor& x, const Tensor& /*none*/) { return self.Sum(x, axes, keep); });
}

nb::object Fft(const Calculator& self, nb::handle a, int64_t axis, bool inverse,
               std::optional<int64_t> length) {
  return Call(a, {}, [&](const Tensor& x, const Tensor& /*none*/) {
    return self.Fft(x, axis, inverse, length);
  });
}

void Open(Calculator* self, bool quaternions, nb::handle device) {
  new (self) Calculator(quaternions ? Numbers::kQuaternion : Numbers::kComplex, ToChain(device));
}

}  // namespace

void DefineCalculator(nb::module_& module) {
  nb::class_<Calculator>(module, "Calculator")
      .def("__init__", Open)
      .def("add", Binary<&Calculator::Add>)
      .def("subtract", Binary<&Calculator::Subtract>)
      .def("multiply", Binary<&Calculator::Multiply>)
      .def("divide", Binary<&Calculator::Divide>)
      .def("matmul", Binary<&Calculator::MatMul>)
      .def("conjugate", Unary<&Calculator::Conjugate>)
      .def("magnitude", Unary<&Calculator::Magnitude>)
      .def("exp", Unary<&Calculator::Exp>)
      .def("sum", Sum, nb::arg(), nb::arg().none(), nb::arg())
      .def("fft", Fft, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace ridgeline::python
