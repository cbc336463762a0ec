// What shape rules ask of their inputs, above all of the int64 lists that hold sizes and axes.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "base/strides.h"
#include "graph/op.h"

namespace ridgeline {

void RequireInputCount(Facts inputs, size_t least, size_t most);

// `name` says what the input is, in the message.
void RequireType(const Fact& input, DataType type, std::string_view name);

void RequireShape(const Fact& input, const Dims& shape, std::string_view name);

// Throws if `input` is known not to have exactly one element.
void RequireOneElement(const Fact& input, std::string_view name);

// The number of elements in `list`, if known. Throws unless it is an int64 list (or scalar) short
// enough for its contents to be tracked.
std::optional<size_t> ListLength(const Fact& list, std::string_view name);

// Counts each axis from the start. Throws if one is out of range or repeated.
Axes NormalizeAxes(Axes axes, size_t rank);

// A shape of which only the rank is known.
Dims UnknownDims(size_t rank);

// Whether a tensor of this shape is small and flat enough to have Fact::contents.
bool TracksContents(const std::optional<Dims>& shape);

// The fact about an int64 list with these elements.
Fact ListFact(Dims elements);

}  // namespace ridgeline
