#include <algorithm>

#include "ridgeline/error.h"
#include "ridgeline/inferencer.h"
#include "verify/compare.h"
#include "verify/device_cases.h"

namespace ridgeline {
namespace {

constexpr int kRuns = 3;  // A device may record one run and replay it.

// Otherwise so small a model might be thought not worth the copies.
Inferencer StrictIfPossible(Inferencer::Builder builder) {
  try {
    return builder.WithStrict(true).Build();
  } catch (const UnsupportedError&) {
    return builder.WithStrict(false).Build();
  }
}

void RunCase(const DeviceCase& test, CaseResult& result) {
  const std::string model = onnx::WriteNewModel(test.inputs, test.weights, test.nodes);
  Inferencer::Builder builder;
  builder.WithModelBytes(std::as_bytes(std::span(model)));
  NamedTensors inputs;
  for (const onnx::NewTensor& input : test.inputs) inputs.emplace_back(input.name, input.values);
  const NamedTensors expected =
      Inferencer::Builder(builder).WithDevice("reference").WithOptimize(false).Build().Run(inputs);

  const Inferencer net =
      StrictIfPossible(builder.WithDevice(result.device).WithPrecision(result.precision));
  for (const NodePlacement& node : net.Placement()) {
    if (result.fallback.empty() && !node.reason.empty())
      result.fallback = node.op + ": " + node.reason;
  }
  const Tolerances tolerances =
      result.precision == "f32" ? Tolerances{1e-4, 1e-4, 80} : Tolerances{0.05, 0.01, 40};
  for (int run = 0; run < kRuns && result.Passed(); ++run) {
    result.comparisons.clear();
    for (const auto& [name, actual] : net.Run(inputs))
      result.comparisons.push_back(Compare(name, actual, expected.Get(name), tolerances));
  }
}

}  // namespace

std::vector<CaseResult> VerifyDevice(const std::string& device, const std::string& precision) {
  const std::vector<DeviceCase> cases = DeviceCases();
  // A device that is missing is one error, not one for each case.
  const std::string empty =
      onnx::WriteNewModel(cases[0].inputs, {}, {{"", "Identity", {cases[0].inputs[0].name}, "y"}});
  Inferencer::Builder()
      .WithModelBytes(std::as_bytes(std::span(empty)))
      .WithDevice(device)
      .WithPrecision(precision)
      .Build();
  std::vector<CaseResult> results;
  for (const DeviceCase& test : cases) {
    CaseResult& result = results.emplace_back(CaseResult{test.name, device, precision});
    try {
      RunCase(test, result);
    } catch (const Error& error) {
      result.error = error.what();
    }
  }
  return results;
}

}  // namespace ridgeline
