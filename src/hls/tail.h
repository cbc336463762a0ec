// The elementwise steps that follow a kernel's head.
#pragma once

#include "base/function_ref.h"
#include "hls/design.h"
#include "hls/source.h"
#include "ops/expression.h"

namespace ridgeline::hls {

// Throws an UnsupportedError unless the library has all its functions and types.
void RequireKnown(const Expression& expression);

// Writes its statements, and returns the name of the result.
std::string WriteExpression(Source& source, const Expression& expression,
                            FunctionRef<std::string(size_t)> input);

// Declares `finish`, which takes a group of the head's results to the writer `y`.
void WriteTail(Source& source, const Design& design, const Kernel& kernel, DataType head_type);

HlsResources TailResources(const Design& design, const Kernel& kernel, int64_t lanes);

}  // namespace ridgeline::hls
