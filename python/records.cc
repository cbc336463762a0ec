#include "records.h"

#include "arrays.h"
#include "ridgeline/sequence.h"

namespace ridgeline::python {
namespace {

nb::object FromDim(const DeclaredDim& dim) {
  if (const auto* size = std::get_if<int64_t>(&dim)) return nb::int_(*size);
  const auto& name = std::get<std::string>(dim);
  if (name.empty()) return nb::none();
  return FromText(name);
}

}  // namespace

nb::object RecordType(const char* name) {
  return nb::module_::import_("ridgeline._records").attr(name);
}

nb::object FromTensorInfo(const TensorInfo& info) {
  nb::object shape = nb::none();
  if (info.shape) shape = nb::tuple(ToList(*info.shape, FromDim));
  return RecordType("TensorInfo")(FromText(info.name), ToDtype(ElementTypeOf(info.type)), shape,
                                  IsSequence(info.type), IsOptional(info.type));
}

}  // namespace ridgeline::python
