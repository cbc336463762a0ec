// Checked conversions of Python arguments. A failure is an InvalidError that names the argument.
#pragma once

#include <nanobind/nanobind.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "ridgeline/bundle.h"

namespace ridgeline::python {

namespace nb = nanobind;

template <class Work>
auto WithoutGil(const Work& work) {
  const nb::gil_scoped_release release;
  return work();
}

// Throws "`what` must be `expected`, not <the type of `object`>".
[[noreturn]] void ThrowWrongType(std::string_view what, std::string_view expected,
                                 nb::handle object);

// Throws "`what`: <the message of `error`>".
[[noreturn]] void ThrowWithCause(std::string_view what, const nb::python_error& error);

// Names in a model need not be UTF-8. Stray bytes cross as surrogate escapes, in both directions.
std::string ToText(nb::handle object, std::string_view what);
nb::str FromText(std::string_view text);

std::vector<std::string> ToTexts(nb::handle object, std::string_view what);
std::filesystem::path ToPath(nb::handle object, std::string_view what);
int ToInt(nb::handle object, std::string_view what);
bool ToBool(nb::handle object, std::string_view what);

// `key` and `external_data_dir` may be None.
ModelSource ToSource(nb::handle model, nb::handle key, nb::handle external_data_dir);

// A report as plain data, with the infinities that JSON must write as text.
nb::object FromJson(std::string_view text);

// A dict itself, or a copy of any other mapping.
nb::dict ToDict(nb::handle object, std::string_view what);

}  // namespace ridgeline::python
