#pragma once

#include "hls/design.h"
#include "hls/parts.h"

namespace ridgeline::hls {

// Sets every kernel's lanes, and every stream's lanes and depth, for the shortest interval that
// fits the part. Throws an UnsupportedError that names the largest layer if none does.
HlsReport Balance(Design& design, const Part& part);

}  // namespace ridgeline::hls
