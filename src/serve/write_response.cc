#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/type_dispatch.h"
#include "serve/inference.h"
#include "serve/wire_types.h"

namespace ridgeline::serve {
namespace {

constexpr size_t kLongestValue = 32;
constexpr size_t kValuesAtOnce = 256;

// JSON has no words for what is not finite. These are the ones that Python's parsers take.
template <class T>
char* WriteValue(T value, char* text) {
  if constexpr (HalfTypes::Contains(kDataTypeOf<T>)) {
    return WriteValue(static_cast<float>(value), text);
  } else {
    if constexpr (std::is_floating_point_v<T>) {
      if (!std::isfinite(value))
        return fmt::format_to(text, "{}",
                              std::isnan(value) ? "NaN"
                              : value > 0       ? "Infinity"
                                                : "-Infinity");
    }
    return fmt::format_to(text, FMT_COMPILE("{}"), value);
  }
}

void AppendData(DataType type, const RidgelineBuffer& buffer, std::string& body) {
  body.reserve(body.size() + 3 * buffer.needed + kLongestValue);
  body += R"("data":[)";
  Dispatch(AllTypes(), type, [&]<class T>() {
    std::span values(static_cast<const T*>(buffer.data), buffer.needed / sizeof(T));
    while (!values.empty()) {
      char text[kValuesAtOnce * kLongestValue];
      char* end = text;
      const size_t count = std::min(values.size(), kValuesAtOnce);
      for (const T value : values.first(count)) {
        end = WriteValue(value, end);
        *end++ = ',';
      }
      body.append(text, end - text);
      values = values.subspan(count);
    }
  });
  if (body.ends_with(',')) body.pop_back();
  body += ']';
}

}  // namespace

size_t WriteResponse(const std::string& name, const ModelInfo& model, const Inference& inference,
                     const RidgelineRequest& finished, std::string& body) {
  body = fmt::format(R"({{"model_name":{},"model_version":"1",)", Quoted(name));
  if (inference.id) body += fmt::format(R"("id":{},)", Quoted(*inference.id));
  if (finished.status == RIDGELINE_WARNING)
    body += fmt::format(R"("parameters":{{"warning":{}}},)", Quoted(finished.error));
  body += R"("outputs":[)";
  for (const auto [index, is_binary] : inference.outputs) {
    const TensorInfo& output = model.outputs[index];
    const RidgelineBuffer& buffer = finished.outputs[index];
    body += fmt::format(R"({}{{"name":{},"datatype":"{}","shape":[{}],)",
                        body.ends_with('[') ? "" : ",", Quoted(output.name), WireName(output.type),
                        fmt::join(buffer.shape, buffer.shape + buffer.rank, ","));
    if (is_binary) {
      body += fmt::format(R"("parameters":{{"binary_data_size":{}}})", buffer.needed);
    } else {
      AppendData(output.type, buffer, body);
    }
    body += '}';
  }
  body += "]}";
  const size_t json_bytes = body.size();
  for (const auto [index, is_binary] : inference.outputs) {
    const RidgelineBuffer& buffer = finished.outputs[index];
    if (is_binary) body.append(static_cast<const char*>(buffer.data), buffer.needed);
  }
  return json_bytes;
}

}  // namespace ridgeline::serve
