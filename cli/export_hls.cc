#include "commands.h"
#include "inputs.h"

namespace ridgeline::cli {

HlsReport ExportHls(const Arguments& arguments) {
  const ModelSource source = arguments.model.Source();
  return ridgeline::ExportHls(
      source, arguments.output_directory.value(),
      {arguments.part, InputShapes(InspectModel(source), arguments.inputs)});
}

}  // namespace ridgeline::cli
