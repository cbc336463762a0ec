// The plain data of ridgeline._records.
#pragma once

#include <vector>

#include "arguments.h"
#include "ridgeline/model_info.h"

namespace ridgeline::python {

template <class Item, class Convert>
nb::list ToList(const std::vector<Item>& items, const Convert& convert) {
  nb::list list;
  for (const Item& item : items) list.append(convert(item));
  return list;
}

nb::object RecordType(const char* name);
nb::object FromTensorInfo(const TensorInfo& info);

}  // namespace ridgeline::python
