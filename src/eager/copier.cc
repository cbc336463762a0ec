#include "eager/copier.h"

#include <chrono>

#include "device/queue.h"
#include "eager/views.h"

namespace ridgeline::eager {
namespace {

bool IsDense(const EagerTensor& tensor) {
  const Layout layout = LayoutOf(tensor);
  return IsDenseIn(layout, MemoryOrder(layout));
}

// In the same order, with any repeated axes cut to one element.
Layout Compact(const EagerTensor& tensor) {
  Layout layout = LayoutOf(tensor);
  Shape distinct = layout.shape;
  for (size_t axis = 0; axis < layout.rank(); ++axis) {
    if (layout.strides[axis] == 0) distinct[axis] = 1;
  }
  layout.strides = DenseStrides(distinct, MemoryOrder(layout));
  layout.shape = distinct;
  return layout;
}

}  // namespace

Copier::Copier(const runtime::DeviceChain& devices, DeviceMemory& memory)
    : host_(runtime::HostCopier(devices)), device_(*devices.front()), memory_(memory) {}

void Copier::Copy(const EagerTensor& from, const EagerTensor& to, EagerTracer* tracer) {
  if (tracer == nullptr) return CopyAnyhow(from, to);
  memory_.Synchronize();
  const auto start = std::chrono::steady_clock::now();
  CopyAnyhow(from, to);
  memory_.Synchronize();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  tracer->Add(from.on_host ? "upload" : to.on_host ? "download" : "copy", true, time.count());
}

void Copier::CopyAnyhow(const EagerTensor& from, const EagerTensor& to) {
  if (SpanBytes(to) == 0) return;
  const bool is_host = device_.Queue() == nullptr || (from.on_host && to.on_host);
  if (!is_host && from.on_host != to.on_host) return Transfer(from, to);
  if (from.data == to.data && LieAlike(from, to)) return;
  if (MayOverlap(from, to)) return Stage(from, to, is_host);
  if (is_host) return Rearrange(host_, from, to);
  // A plug-in has no kernel that copies.
  device_.AsDelegate() == nullptr ? Rearrange(device_, from, to) : Stage(from, to, true);
}

void Copier::Rearrange(const Device& device, const EagerTensor& from, const EagerTensor& to) {
  Key key;
  key.push_back(static_cast<int64_t>(SizeOf(from.type)) * (&device == &host_ ? 1 : -1));
  AppendLayout(from, key);
  AppendLayout(to, key);
  std::shared_ptr<const BoundKernel> kernel = kernels_.Find(key.span());
  if (kernel == nullptr) {
    kernel = std::make_shared<const BoundKernel>(device.BindCopy(LayoutOf(from), LayoutOf(to)));
    kernels_.Insert(key.span(), kernel);
  }
  (*kernel)({&from.data, &to.data});
}

// A device moves only runs of bytes, so anything else is rearranged on one side first.
void Copier::Transfer(const EagerTensor& from, const EagerTensor& to) {
  if (LieAlike(from, to) && IsDense(to)) {
    return to.on_host ? memory_.Download(from.data, to.data, SpanBytes(to))
                      : memory_.Upload(from.data, to.data, SpanBytes(to));
  }
  if (device_.AsDelegate() != nullptr) return Patch(from, to);
  // What repeats or has gaps is compacted where it is; what is dense crosses as it is.
  const bool crosses_first = SpanBytes(from) == Compact(from).bytes();
  Stage(from, to, crosses_first ? to.on_host : from.on_host);
}

// By way of a compact copy.
void Copier::Stage(const EagerTensor& from, const EagerTensor& to, bool on_host) {
  const Layout compact = Compact(from);
  const auto block = (on_host ? *SystemAllocator() : memory_).Allocate(compact.bytes());
  CopyAnyhow({from.type, compact.shape, from.strides, from.data, from.on_host},
             ViewOf(compact, block.get(), on_host));
  const Strides repeating = BroadcastStrides(compact, LayoutOf(to).shape);
  CopyAnyhow({from.type, to.shape, repeating, block.get(), on_host}, to);
}

// Through an image on the host of all the bytes that the device's tensor spans.
void Copier::Patch(const EagerTensor& from, const EagerTensor& to) {
  const EagerTensor& remote = to.on_host ? from : to;
  const size_t bytes = SpanBytes(remote);
  const auto block = SystemAllocator()->Allocate(bytes);
  memory_.Download(remote.data, block.get(), bytes);
  const EagerTensor image{remote.type, remote.shape, remote.strides, block.get(), true};
  if (to.on_host) return Rearrange(host_, image, to);
  Rearrange(host_, from, image);
  memory_.Upload(block.get(), to.data, bytes);
}

}  // namespace ridgeline::eager
