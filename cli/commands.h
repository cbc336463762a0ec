// The commands, one a file.
#pragma once

#include "arguments.h"
#include "reports.h"

namespace ridgeline::cli {

RunReport Run(const Arguments& arguments);
InspectReport Inspect(const Arguments& arguments);
BuildConfig InspectForBuild(const Arguments& arguments);
BenchReport Bench(const Arguments& arguments);
ProfileReport RunProfile(const Arguments& arguments);
CompareReport Compare(const Arguments& arguments);
QuantizeReport Quantize(const Arguments& arguments);
HlsReport ExportHls(const Arguments& arguments);
VerifyReport Verify(const Arguments& arguments);

// Whether the baseline of a comparison differs from the tested model at all.
bool HasTwoSides(const Arguments& arguments);

}  // namespace ridgeline::cli
