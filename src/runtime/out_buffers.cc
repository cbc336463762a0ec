#include "runtime/out_buffers.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "base/check.h"
#include "base/name_list.h"
#include "base/strided_copy.h"
#include "base/strides.h"
#include "ridgeline/device_memory.h"

namespace ridgeline::runtime {
namespace {

// The addresses from a tensor's lowest byte to just past its highest.
struct Extent {
  explicit Extent(const Tensor& tensor)
      : begin(reinterpret_cast<intptr_t>(tensor.raw_data())), end(begin) {
    if (tensor.size() == 0) return;
    const auto element_size = static_cast<int64_t>(SizeOf(tensor.type()));
    const auto [first, last] = Reach(tensor.layout());
    begin += first * element_size;
    end += (last + 1) * element_size;
  }

  bool Overlaps(const Extent& other) const { return begin < other.end && other.begin < end; }

  intptr_t begin;
  intptr_t end;
};

// True unless each axis steps over all that the axes with smaller strides reach.
bool MayOverlapItself(const Layout& layout) {
  if (layout.IsRowMajor() || layout.size() == 0) return false;
  int64_t reach = 0;
  const Axes order = MemoryOrder(layout);
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    const int64_t stride = std::abs(layout.strides[*axis]);
    if (layout.shape[*axis] > 1 && stride <= reach) return true;
    reach += (layout.shape[*axis] - 1) * stride;
  }
  return false;
}

}  // namespace

OutBuffers::OutBuffers(const NamedTensors& out, const std::vector<std::string>& names,
                       std::span<const Layout> layouts, std::span<const Tensor* const> inputs,
                       const DeviceMemory* memory) {
  if (out.empty()) return;
  targets_.resize(names.size());
  std::vector<Extent> in_use;
  in_use.reserve(inputs.size() + out.size());
  for (const Tensor* input : inputs) in_use.emplace_back(*input);
  for (const auto& [name, buffer] : out) {
    const size_t result = std::ranges::find(names, name) - names.begin();
    RIDGELINE_REQUIRE(result < names.size(), "out names '{}', but the results are {}", name,
                      NameList(names));
    RIDGELINE_REQUIRE(targets_[result].buffer == nullptr, "out names '{}' twice", name);
    const Layout& layout = layouts[result];
    RIDGELINE_REQUIRE(buffer.type() == layout.type && buffer.shape() == layout.shape,
                      "the out buffer for '{}' must be {}{}, not {}{}", name, NameOf(layout.type),
                      ToString(layout.shape), NameOf(buffer.type()), ToString(buffer.shape()));
    RIDGELINE_REQUIRE(!MayOverlapItself(buffer.layout()),
                      "the out buffer for '{}' overlaps itself: its strides are {}", name,
                      ToString(buffer.strides()));
    RIDGELINE_REQUIRE(buffer.memory() == nullptr || buffer.layout().IsRowMajor(),
                      "the out buffer for '{}' is on a device, and so must be row-major", name);
    const Extent extent(buffer);
    const bool clear =
        std::ranges::none_of(in_use, [&](const Extent& other) { return extent.Overlaps(other); });
    targets_[result] = {&buffer, clear && buffer.memory() == memory &&
                                     buffer.layout().IsRowMajor() && buffer.IsAligned()};
    in_use.push_back(extent);
  }
}

void OutBuffers::Deliver(NamedTensors& results) const {
  for (size_t result = 0; result < targets_.size(); ++result) {
    const auto [buffer, in_place] = targets_[result];
    if (buffer == nullptr || in_place) continue;
    const Tensor made = results[result].second.To(nullptr);
    if (buffer->memory() == nullptr) {
      CopyElements(made, *buffer);
    } else if (made.size() > 0) {
      buffer->memory()->Upload(made.raw_data(), buffer->raw_data(), made.layout().bytes());
    }
    results[result].second = *buffer;
  }
}

}  // namespace ridgeline::runtime
