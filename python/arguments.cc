#include "arguments.h"

#include "ridgeline/error.h"

namespace ridgeline::python {
namespace {

constexpr const char* kStrayBytes = "surrogateescape";

std::string Contents(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

}  // namespace

void ThrowWrongType(std::string_view what, std::string_view expected, nb::handle object) {
  throw InvalidError(Printable(std::string(what) + " must be " + std::string(expected) + ", not " +
                               Py_TYPE(object.ptr())->tp_name));
}

void ThrowWithCause(std::string_view what, const nb::python_error& error) {
  throw InvalidError(Printable(std::string(what) + ": " + nb::str(error.value()).c_str()));
}

std::string ToText(nb::handle object, std::string_view what) {
  if (!nb::isinstance<nb::str>(object)) ThrowWrongType(what, "a str", object);
  PyObject* encoded = PyUnicode_AsEncodedString(object.ptr(), "utf-8", kStrayBytes);
  if (encoded == nullptr) ThrowWithCause(what, nb::python_error());
  return Contents(nb::steal<nb::bytes>(encoded));
}

nb::str FromText(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), kStrayBytes);
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

std::vector<std::string> ToTexts(nb::handle object, std::string_view what) {
  if (nb::isinstance<nb::str>(object) || !nb::isinstance<nb::iterable>(object)) {
    ThrowWrongType(what, "a list of names", object);
  }
  const std::string item_name = "a name in " + std::string(what);
  std::vector<std::string> texts;
  for (const nb::handle item : object) texts.push_back(ToText(item, item_name));
  return texts;
}

std::filesystem::path ToPath(nb::handle object, std::string_view what) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(object.ptr(), &encoded) == 0) ThrowWithCause(what, nb::python_error());
  return Contents(nb::steal<nb::bytes>(encoded));
}

int ToInt(nb::handle object, std::string_view what) {
  if (PyIndex_Check(object.ptr()) == 0) ThrowWrongType(what, "an int", object);
  int value = 0;
  if (!nb::try_cast(object, value)) throw InvalidError(std::string(what) + " is out of range");
  return value;
}

bool ToBool(nb::handle object, std::string_view what) {
  bool value = false;
  if (!nb::try_cast(object, value)) ThrowWrongType(what, "True or False", object);
  return value;
}

ModelSource ToSource(nb::handle model, nb::handle key, nb::handle external_data_dir) {
  const auto is_bytes = [](nb::handle object) {
    return PyBytes_Check(object.ptr()) || PyByteArray_Check(object.ptr()) ||
           PyMemoryView_Check(object.ptr());
  };
  ModelSource source;
  if (is_bytes(model)) {
    const nb::bytes bytes(model);
    const auto* data = static_cast<const std::byte*>(bytes.data());
    source.bytes = std::make_shared<const std::vector<std::byte>>(data, data + bytes.size());
  } else if (nb::isinstance<nb::str>(model) || nb::hasattr(model, "__fspath__")) {
    source.path = ToPath(model, "model");
  } else {
    ThrowWrongType("model", "a path or the bytes of an ONNX file or a bundle", model);
  }
  if (!key.is_none()) {
    if (!is_bytes(key)) ThrowWrongType("key", "the bytes of a key file", key);
    const nb::bytes bytes(key);
    source.key.emplace(bytes.c_str(), bytes.size());
  }
  if (!external_data_dir.is_none()) {
    source.external_data_dir = ToPath(external_data_dir, "external_data_dir");
  }
  return source;
}

nb::object FromJson(std::string_view text) {
  const auto restore = [](nb::dict object) {
    for (const char* key : {"snr", "snr_alone", "snr_accumulated", "max_error", "decibels"}) {
      const nb::handle value = PyDict_GetItemString(object.ptr(), key);
      if (value && nb::isinstance<nb::str>(value)) object[key] = nb::float_(value);
    }
    return object;
  };
  return nb::module_::import_("json").attr("loads")(
      FromText(text), nb::arg("object_hook") = nb::cpp_function(restore));
}

nb::dict ToDict(nb::handle object, std::string_view what) {
  if (nb::isinstance<nb::dict>(object)) return nb::borrow<nb::dict>(object);
  if (!nb::hasattr(object, "keys")) ThrowWrongType(what, "a dict from names to arrays", object);
  nb::dict copy;
  if (PyDict_Update(copy.ptr(), object.ptr()) != 0) ThrowWithCause(what, nb::python_error());
  return copy;
}

}  // namespace ridgeline::python
