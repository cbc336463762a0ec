#include "verify/cases.h"

#include <algorithm>
#include <limits>

#include "formats/json_value.h"

namespace ridgeline {
namespace {

// {name: a path, or {"file": path, "layout": ..., "shape": ...}}.
TensorFiles ReadFiles(const JsonValue& object) {
  TensorFiles files;
  for (const auto& [name, entry] : object.Members()) {
    if (entry.IsObject()) entry.CheckKeys({"file", "layout", "shape"});
    files[name] = entry.IsObject() ? ReadFileEntry(entry, "file") : entry.Path();
  }
  return files;
}

Tolerances ReadTolerances(const JsonValue& entry) {
  Tolerances tolerances;
  const auto min_snr = entry.Find("min_snr");
  if (min_snr) tolerances.min_snr = min_snr->Number();
  // The defaults apply only to a case that gives no tolerance of its own.
  if (entry.Find("atol") || entry.Find("rtol")) {
    const auto bound = [&](const std::string& key) {
      const auto value = entry.Find(key);
      if (value && value->Number() < 0) value->Fail("must not be negative");
      return value ? value->Number() : 0;
    };
    tolerances.absolute = bound("atol");
    tolerances.relative = bound("rtol");
  } else if (min_snr) {
    tolerances.absolute = std::numeric_limits<double>::infinity();
  }
  return tolerances;
}

Case ReadCase(const JsonValue& entry) {
  entry.CheckKeys({"name", "model", "inputs", "expected", "devices", "precision", "threads",
                   "optimize", "strict", "atol", "rtol", "min_snr"});
  Case result;
  result.builder.WithModel(entry.Get("model").Path());
  result.name = entry.Find("name").value_or(entry.Get("model")).String();
  if (const auto precision = entry.Find("precision")) result.precision = precision->String();
  if (const auto threads = entry.Find("threads")) {
    result.builder.WithThreads(
        static_cast<int>(std::min<int64_t>(threads->Count(), std::numeric_limits<int>::max())));
  }
  if (const auto flag = entry.Find("optimize")) result.builder.WithOptimize(flag->Boolean());
  if (const auto flag = entry.Find("strict")) result.builder.WithStrict(flag->Boolean());
  if (const auto devices = entry.Find("devices")) {
    result.devices.clear();
    for (const JsonValue& device : devices->Items()) result.devices.push_back(device.String());
    if (result.devices.empty()) devices->Fail("names no device");
  }
  if (const auto inputs = entry.Find("inputs")) result.inputs = ReadFiles(*inputs);
  result.expected = ReadFiles(entry.Get("expected"));
  if (result.expected.empty()) entry.Get("expected").Fail("names no tensor");
  result.tolerances = ReadTolerances(entry);
  return result;
}

}  // namespace

std::vector<Case> ReadCases(const std::filesystem::path& path) {
  const JsonValue root = JsonValue::Read(path);
  std::vector<Case> cases;
  for (const JsonValue& entry : root.Items()) cases.push_back(ReadCase(entry));
  if (cases.empty()) root.Fail("lists no cases");
  return cases;
}

}  // namespace ridgeline
