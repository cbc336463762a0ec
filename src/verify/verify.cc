#include "ridgeline/verify.h"

#include <algorithm>

#include "ridgeline/run_files.h"
#include "verify/cases.h"

namespace ridgeline {
namespace {

std::vector<Comparison> RunCase(const Case& test, const CaseResult& setting, Notes* notes) {
  Inferencer::Builder builder = test.builder;
  const Inferencer net =
      builder.WithDevice(setting.device).WithPrecision(setting.precision).Build();
  RunOptions options;
  for (const auto& [name, file] : test.expected) options.outputs.push_back(name);
  std::vector<Comparison> comparisons;
  for (const auto& [name, actual] :
       net.Run(ReadInputs(net.Info(), test.inputs, {}, notes), options)) {
    const TensorInfo like_actual{
        name, actual.type(),
        std::vector<DeclaredDim>(actual.shape().begin(), actual.shape().end())};
    const Tensor expected = ReadTensorFile(test.expected.at(name), like_actual, notes);
    comparisons.push_back(Compare(name, actual, expected, test.tolerances));
  }
  return comparisons;
}

}  // namespace

bool CaseResult::Passed() const {
  return error.empty() && std::ranges::all_of(comparisons, [](const Comparison& comparison) {
           return comparison.problem.empty();
         });
}

std::vector<CaseResult> Verify(const std::filesystem::path& cases, Notes* notes,
                               const std::optional<std::string>& precision) {
  std::vector<CaseResult> results;
  for (const Case& test : ReadCases(cases)) {
    for (const std::string& device : test.devices) {
      CaseResult& result =
          results.emplace_back(CaseResult{test.name, device, precision.value_or(test.precision)});
      try {
        // Each device would repeat the first one's notes.
        const bool first = &device == &test.devices.front();
        result.comparisons = RunCase(test, result, first ? notes : nullptr);
      } catch (const Error& error) {
        result.error = error.what();
      }
    }
  }
  return results;
}

}  // namespace ridgeline
