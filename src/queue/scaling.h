#pragma once

#include "formats/model.h"
#include "ridgeline/queue_device.h"

namespace ridgeline::queue {

// Fills in the scalings of `info`.
void FindScalings(const Model& model, QueueModelInfo& info);

}  // namespace ridgeline::queue
