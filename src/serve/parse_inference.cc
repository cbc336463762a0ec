#include <simdjson.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/type_dispatch.h"
#include "serve/inference.h"
#include "serve/wire_types.h"

namespace ridgeline::serve {
namespace {

namespace dom = simdjson::dom;

constexpr size_t kMostKeptParser = size_t{1} << 20;

template <class T>
std::optional<T> Optional(dom::object object, std::string_view key) {
  dom::element found;
  if (object[key].get(found) != simdjson::SUCCESS || found.is_null()) return std::nullopt;
  T value{};
  RIDGELINE_REQUIRE(found.get(value) == simdjson::SUCCESS, "'{}' has the wrong type or range", key);
  return value;
}

template <class T>
T Required(dom::object object, std::string_view key) {
  const std::optional<T> value = Optional<T>(object, key);
  RIDGELINE_REQUIRE(value, "'{}' is missing", key);
  return *value;
}

template <class T>
std::optional<T> Parameter(dom::object object, std::string_view key) {
  const auto parameters = Optional<dom::object>(object, "parameters");
  return parameters ? Optional<T>(*parameters, key) : std::nullopt;
}

dom::object AsObject(dom::element element, std::string_view what) {
  dom::object object;
  RIDGELINE_REQUIRE(element.get(object) == simdjson::SUCCESS, "{} must be a JSON object", what);
  for (const char* extension : {"classification", "shared_memory_region"}) {
    RIDGELINE_REQUIRE(!Parameter<dom::element>(object, extension), "'{}' is not supported",
                      extension);
  }
  return object;
}

template <class T>
bool Convert(dom::element element, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return element.get(value) == simdjson::SUCCESS;
  } else if constexpr (std::is_integral_v<T>) {
    std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t> wide = 0;
    const bool fits = element.get(wide) == simdjson::SUCCESS && std::in_range<T>(wide);
    value = static_cast<T>(wide);
    return fits;
  } else {
    double wide = 0;
    const bool is_number = element.get(wide) == simdjson::SUCCESS;
    value = static_cast<T>(static_cast<std::conditional_t<sizeof(T) == 8, double, float>>(wide));
    return is_number;
  }
}

// Flat or nested. The parser has bounded the depth.
template <class T>
void Flatten(dom::array list, std::span<char>& room) {
  for (const dom::element element : list) {
    if (element.is_array()) {
      Flatten<T>(element.get_array().value_unsafe(), room);
      continue;
    }
    T value{};
    RIDGELINE_REQUIRE(Convert(element, value), "its data has a value that is no {}",
                      WireName(kDataTypeOf<T>));
    RIDGELINE_REQUIRE(!room.empty(), "its data has more values than its shape");
    std::memcpy(room.data(), &value, sizeof(T));
    room = room.subspan(sizeof(T));
  }
}

class Parser {
 public:
  Parser(const ModelInfo& model, std::string_view body, size_t json_bytes)
      : model_(model), json_bytes_(json_bytes), binary_(body.substr(json_bytes)) {}

  Inference Parse(dom::object request) {
    Inference inference;
    if (const auto id = Optional<std::string_view>(request, "id")) inference.id = *id;
    inference.timeout_microseconds = Parameter<uint64_t>(request, "timeout").value_or(0);
    inference.inputs.resize(model_.inputs.size());
    for (const dom::element element : Required<dom::array>(request, "inputs")) {
      const dom::object input = AsObject(element, "an input");
      const size_t index =
          IndexOf(model_.inputs, Required<std::string_view>(input, "name"), "input");
      try {
        ParseInput(input, model_.inputs[index].type, inference.inputs[index]);
      } catch (const Error&) {
        RethrowWithContext(fmt::format("input '{}'", model_.inputs[index].name));
      }
    }
    for (size_t i = 0; i < model_.inputs.size(); ++i)
      RIDGELINE_REQUIRE(inference.inputs[i].is_given, "input '{}' is missing",
                        model_.inputs[i].name);
    RIDGELINE_REQUIRE(binary_.empty(), "{} bytes of the body belong to no input", binary_.size());
    inference.outputs = ParseOutputs(request);
    return inference;
  }

 private:
  void ParseInput(dom::object object, DataType type, Inference::Input& input) {
    RIDGELINE_REQUIRE(!std::exchange(input.is_given, true), "it is given twice");
    const auto given = Required<std::string_view>(object, "datatype");
    RIDGELINE_REQUIRE(given == WireName(type), "it must be {}, not {}", WireName(type),
                      given.substr(0, 20));
    for (const dom::element size : Required<dom::array>(object, "shape")) {
      RIDGELINE_REQUIRE(input.shape.size() < kMaxRank && Convert(size, input.shape.emplace_back()),
                        "its shape must be at most {} integers", kMaxRank);
    }
    const auto count = static_cast<size_t>(ElementCount(input.shape));
    const size_t bytes = count * SizeOf(type);
    if (const auto length = Parameter<uint64_t>(object, "binary_data_size")) {
      RIDGELINE_REQUIRE(*length == bytes, "its shape takes {} bytes, not {}", bytes, *length);
      RIDGELINE_REQUIRE(bytes <= binary_.size(), "the body ends before its {} bytes do", bytes);
      input.bytes = std::exchange(binary_, binary_.substr(bytes)).substr(0, bytes);
      const auto is_bit = [](char byte) { return (byte & ~1) == 0; };
      RIDGELINE_REQUIRE(type != DataType::kBool || std::ranges::all_of(input.bytes, is_bit),
                        "a BOOL must be 0 or 1");
      return;
    }
    const auto data = Required<dom::array>(object, "data");
    input.parsed.resize(count <= json_bytes_ / 2 ? bytes : 0);
    std::span<char> room = input.parsed;
    if (room.size() == bytes)
      Dispatch(AllTypes(), type, [&]<class T>() { Flatten<T>(data, room); });
    RIDGELINE_REQUIRE(input.parsed.size() == bytes && room.empty(),
                      "its data has fewer values than its shape");
    input.bytes = input.parsed;
  }

  std::vector<Inference::Output> ParseOutputs(dom::object request) const {
    const bool all_binary = Parameter<bool>(request, "binary_data_output").value_or(false);
    std::vector<Inference::Output> outputs;
    if (const auto listed = Optional<dom::array>(request, "outputs")) {
      for (const dom::element element : *listed) {
        const dom::object output = AsObject(element, "an output");
        const size_t index =
            IndexOf(model_.outputs, Required<std::string_view>(output, "name"), "output");
        RIDGELINE_REQUIRE(std::ranges::count(outputs, index, &Inference::Output::index) == 0,
                          "output '{}' is asked for twice", model_.outputs[index].name);
        outputs.push_back({index, Parameter<bool>(output, "binary_data").value_or(all_binary)});
      }
    }
    if (!outputs.empty()) return outputs;
    for (size_t index = 0; index < model_.outputs.size(); ++index)
      outputs.push_back({index, all_binary});
    return outputs;
  }

  const ModelInfo& model_;
  size_t json_bytes_;
  std::string_view binary_;
};

}  // namespace

Inference ParseInference(const ModelInfo& model, std::string_view body, size_t json_bytes) {
  RIDGELINE_REQUIRE(json_bytes <= body.size(), "the body is shorter than its JSON is said to be");
  thread_local dom::parser kept;
  dom::parser large;
  std::string_view json = body.substr(0, json_bytes);
  if (json.starts_with("\xef\xbb\xbf")) json.remove_prefix(3);
  dom::element root;
  const auto error =
      (json.size() <= kMostKeptParser ? kept : large).parse(json.data(), json.size()).get(root);
  RIDGELINE_REQUIRE(error == simdjson::SUCCESS, "the body is not valid JSON: {}",
                    simdjson::error_message(error));
  return Parser(model, body, json_bytes).Parse(AsObject(root, "the body"));
}

}  // namespace ridgeline::serve
