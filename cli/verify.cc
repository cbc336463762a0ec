#include <algorithm>

#include "commands.h"
#include "inputs.h"

namespace ridgeline::cli {

int64_t VerifyReport::Failures() const {
  return std::ssize(results) - std::ranges::count_if(results, &CaseResult::Passed);
}

VerifyReport Verify(const Arguments& arguments) {
  if (arguments.device)
    return {VerifyDevice(*arguments.device, arguments.cases_precision.value_or("f32"))};
  Notes notes;
  VerifyReport report{ridgeline::Verify(arguments.cases, &notes, arguments.cases_precision)};
  Print(notes);
  return report;
}

}  // namespace ridgeline::cli
