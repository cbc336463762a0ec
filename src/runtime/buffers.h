// Between the C interface's buffers and tensors.
#pragma once

#include <span>

#include "ridgeline/model_info.h"
#include "ridgeline/request.h"
#include "ridgeline/tensor.h"

namespace ridgeline::runtime {

// Throws if an input or output is a sequence or an optional, which no buffer can hold.
void RequireOnlyTensors(const ModelInfo& info);

// Sets `shape` to that of an input. Throws an InvalidError unless the buffer holds just that.
void ReadShape(const TensorInfo& declared, const RidgelineBuffer& buffer, int64_t batch,
               Shape& shape);

// Records the size and shape of a result, whose first axis has `rows` if that is not negative.
// Throws a NoRoomError unless it fits.
void DescribeResult(const TensorInfo& declared, std::span<const int64_t> shape, int64_t rows,
                    size_t bytes, RidgelineBuffer& buffer);

// The negative errno value for the exception being handled.
int CurrentErrorCode();

}  // namespace ridgeline::runtime
