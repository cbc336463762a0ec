// Copies, and what is made of them: fills and `item`.
#include <ATen/MemoryOverlap.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

#include "devices.h"
#include "host_fallback.h"
#include "native_ops.h"
#include "profiler.h"
#include "tensors.h"

namespace ridgeline::adapter {
namespace {

// They have one type and shape, and at most one device between them.
void CopyBits(const at::Tensor& from, const at::Tensor& to) {
  const c10::DeviceIndex index = (to.is_cpu() ? from : to).get_device();
  to.mutable_data_ptr();  // Ends any copy-on-write sharing.
  Tracer tracer(index);
  DeviceAt(index).Copy(TensorView(from, true).get(), TensorView(to, true).get(), tracer.get());
}

// The same elements in memory, with no pending conjugation or negation.
at::Tensor Stored(const at::Tensor& tensor) {
  if (!tensor.is_conj() && !tensor.is_neg()) return tensor;
  at::Tensor alias = tensor.alias();
  alias._set_conj(false);
  alias._set_neg(false);
  return alias;
}

at::Tensor Moved(const at::Tensor& tensor, c10::Device device) {
  if (tensor.device() == device) return tensor;
  at::Tensor moved = at::empty_like(tensor, tensor.options().device(device));
  CopyBits(tensor, moved);
  return moved;
}

void Convert(const at::Tensor& from, const at::Tensor& to) {
  static const c10::OperatorHandle kConvert =
      c10::Dispatcher::singleton().findSchemaOrThrow("aten::_to_copy", "out");
  const c10::Device device = (to.is_cpu() ? from : to).device();
  const at::Tensor result = to.is_cpu() ? at::empty_like(to, to.options().device(device)) : to;
  torch::jit::Stack stack = {Moved(from, device).expand(to.sizes()), false, c10::IValue(), result};
  if (RunNatively(kConvert, stack)) return to.is_cpu() ? CopyBits(result, to) : void();
  CountFallback("aten::copy_");
  to.copy_(Moved(from, at::kCPU).to(to.scalar_type()));
}

at::Tensor CopyFrom(const at::Tensor& source, const at::Tensor& target, bool /*non_blocking*/) {
  at::assert_no_internal_overlap(target);
  at::Tensor from = Stored(source);
  const at::Tensor to = Stored(target);
  if (source.is_conj() != target.is_conj()) from = from.conj_physical();
  if (source.is_neg() != target.is_neg()) from = from.neg();
  if (!from.is_cpu() && !to.is_cpu() && from.device() != to.device()) {
    to.copy_(from.cpu());
  } else if (from.scalar_type() != to.scalar_type()) {
    Convert(from, to);
  } else {
    CopyBits(from.sizes() == to.sizes() ? from : from.expand(to.sizes()), to);
  }
  return target;
}

at::Tensor CopyFromAndResize(const at::Tensor& source, const at::Tensor& target) {
  if (target.sizes() != source.sizes()) target.resize_(source.sizes());
  return CopyFrom(source, target, false);
}

at::Tensor& Fill(at::Tensor& self, const at::Scalar& value) {
  at::Tensor element = at::empty({}, at::dtype(self.scalar_type()));
  // Unlike a copy, a fill may write an element many times.
  CopyBits(element.fill_(value).expand(self.sizes()), self);
  return self;
}

at::Tensor& FillFrom(at::Tensor& self, const at::Tensor& value) {
  TORCH_CHECK(value.dim() == 0, "fill_ needs a value of 0 dimensions, not ", value.dim());
  return Fill(self, value.item());
}

at::Scalar Item(const at::Tensor& self) {
  TORCH_CHECK(self.numel() > 0, "an empty tensor has no item");
  return Moved(self.as_strided({}, {}), at::kCPU).item();
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("_copy_from", CopyFrom);
  library.impl("_copy_from_and_resize", CopyFromAndResize);
  library.impl("fill_.Scalar", Fill);
  library.impl("fill_.Tensor", FillFrom);
  library.impl("zero_", [](at::Tensor& self) -> at::Tensor& { return Fill(self, 0); });
  library.impl("_local_scalar_dense", Item);
}

// CopyFrom resolves these itself. PyTorch would do so with a copy, without end.
TORCH_LIBRARY_IMPL(aten, Conjugate, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
}
TORCH_LIBRARY_IMPL(aten, Negative, library) {
  library.impl("_copy_from", torch::CppFunction::makeFallthrough());
}

}  // namespace
}  // namespace ridgeline::adapter
