#include "runtime/buffers.h"

#include <algorithm>
#include <cerrno>

#include "base/check.h"
#include "ridgeline/sequence.h"

namespace ridgeline::runtime {

static_assert(RIDGELINE_MAX_RANK == kMaxRank);

void RequireOnlyTensors(const ModelInfo& info) {
  for (const auto* side : {&info.inputs, &info.outputs}) {
    for (const TensorInfo& tensor : *side) {
      if (IsContainer(tensor.type))
        ThrowUnsupported("'{}' is a sequence or an optional, which no buffer can hold",
                         tensor.name);
    }
  }
}

void ReadShape(const TensorInfo& declared, const RidgelineBuffer& buffer, int64_t batch,
               Shape& shape) {
  if (buffer.shape != nullptr) {
    RIDGELINE_REQUIRE(buffer.rank >= 0 && buffer.rank <= RIDGELINE_MAX_RANK,
                      "input '{}' cannot have rank {}", declared.name, buffer.rank);
    shape.assign(buffer.shape, buffer.shape + buffer.rank);
  } else {
    RIDGELINE_REQUIRE(declared.shape, "input '{}' needs a shape: its rank is open", declared.name);
    shape.clear();
    for (const DeclaredDim& dim : *declared.shape) {
      const auto* size = std::get_if<int64_t>(&dim);
      RIDGELINE_REQUIRE(size != nullptr || shape.empty(),
                        "input '{}' needs a shape: axis {} is open", declared.name, shape.size());
      shape.push_back(size != nullptr ? *size : batch);
    }
  }
  const size_t bytes = ElementCount(shape) * SizeOf(declared.type);
  RIDGELINE_REQUIRE(buffer.bytes == bytes, "input '{}' has {} bytes, but {}{} takes {}",
                    declared.name, buffer.bytes, NameOf(declared.type), ToString(shape), bytes);
  RIDGELINE_REQUIRE(buffer.data != nullptr || bytes == 0, "input '{}' is null", declared.name);
}

void DescribeResult(const TensorInfo& declared, std::span<const int64_t> shape, int64_t rows,
                    size_t bytes, RidgelineBuffer& buffer) {
  // A store would take the cache line from the thread that enqueues.
  if (buffer.needed != bytes) buffer.needed = bytes;
  if (buffer.rank != std::ssize(shape)) buffer.rank = static_cast<int32_t>(shape.size());
  if (buffer.shape != nullptr) {
    std::ranges::copy(shape, buffer.shape);
    if (rows >= 0) buffer.shape[0] = rows;
  }
  const size_t room = buffer.data != nullptr ? buffer.bytes : 0;
  if (bytes <= room) return;
  throw NoRoomError(Printable(
      fmt::format("output '{}' takes {} bytes, and has room for {}", declared.name, bytes, room)));
}

int CurrentErrorCode() {
  try {
    throw;
  } catch (const BusyError&) {
    return -EBUSY;
  } catch (const CancelledError&) {
    return -ETIMEDOUT;
  } catch (const NoRoomError&) {
    return -ENOMEM;
  } catch (const OutOfMemoryError&) {
    return -ENOMEM;
  } catch (const std::bad_alloc&) {
    return -ENOMEM;
  } catch (const UnsupportedError&) {
    return -ENOTSUP;
  } catch (const Error&) {
    return -EINVAL;
  } catch (const std::exception&) {
    return -EIO;
  }
}

}  // namespace ridgeline::runtime
