#include "devices/cpu/conv_image.h"

#include <algorithm>

namespace ridgeline::cpu {
namespace {

constexpr int64_t kSpareBytes = 4;

Layout OneLine(Layout image) {
  image.shape[0] = image.shape[2] = 1;
  return image;
}

}  // namespace

ConvImage::ConvImage(const Machine& machine, BindContext& context, const Window& window)
    : source_(context.Input(0)) {
  const Axes order = OrderWithInnermost(source_.rank(), 1);
  Shape padded = source_.shape;
  Shape begin(source_.rank(), 0);
  bool pointwise = true;
  for (size_t axis = 2; axis < source_.rank(); ++axis) {
    const WindowAxis resolved = window.Resolve(axis - 2, source_.shape[axis]);
    begin[axis] = resolved.pad_begin;
    padded[axis] += resolved.pad_begin + resolved.pad_end;
    pointwise &= resolved.kernel == 1 && resolved.stride == 1 && resolved.output == resolved.input;
    if (axis == 2) lines_ = resolved;
    if (axis > 2) band_row_ *= resolved.output;
  }
  if (pointwise) std::tie(lines_, band_row_) = std::pair(WindowAxis(), 1);
  if (padded == source_.shape) {
    if (source_.shape[1] > 1 && source_.strides[1] != 1) source_ = context.RequireOrder(0, order);
    layout_ = source_;
    return;
  }
  layout_ = {source_.type, padded, DenseStrides(padded, order)};
  scratch_ = {context, static_cast<int64_t>(layout_.bytes()) + kSpareBytes};
  copy_.emplace(machine, source_, layout_, begin);
  begin[2] = 0;
  if (window.rank() == 1) return;
  const Layout line = OneLine(layout_);
  line_copy_.emplace(machine, OneLine(source_), line, begin);
  line_fill_.emplace(Layout{line.type, line.shape, Strides(line.rank(), 0)}, line);
}

const std::byte* ConvImage::Whole(const Invocation& invocation, const void* fill) const {
  if (!copy_) return invocation.inputs[0];
  copy_->Run(invocation.inputs[0], fill, scratch_.In(invocation));
  return scratch_.In(invocation);
}

void ConvImage::DescribeBands(BandOffer& offer) const {
  offer.window = lines_;
  if (IsDenseIn(source_, OrderWithInnermost(source_.rank(), 1))) offer.ReadByRows(0);
  if (copy_) offer.scratch_row_bytes = layout_.strides[2] * SizeOf(layout_.type) + kSpareBytes;
}

void ConvImage::ForBand(const Invocation& invocation, const void* fill,
                        FunctionRef<void(const std::byte*, int64_t, int64_t)> body) const {
  const Band& band = *invocation.band;
  const std::byte* input = invocation.inputs[0];
  if (!copy_) return body(input, band.begin * band_row_, band.end * band_row_);
  std::byte* strip = invocation.scratch;
  const auto size = static_cast<int64_t>(SizeOf(layout_.type));
  const int64_t line_size = layout_.strides[2] * size;
  for (int64_t begin = band.begin, end = 0; begin < band.end; begin = end) {
    const int64_t image = begin / lines_.output;
    end = std::min(band.end, (image + 1) * lines_.output);
    const int64_t first = begin % lines_.output * lines_.stride;
    for (int64_t i = 0; i < (end - begin - 1) * lines_.stride + lines_.extent(); ++i) {
      const int64_t line = first + i - lines_.pad_begin;
      if (line < 0 || line >= lines_.input) {
        line_fill_->Run(static_cast<const std::byte*>(fill), strip + i * line_size);
      } else {
        line_copy_->RunHere(input + (image * source_.strides[0] + line * source_.strides[2]) * size,
                            fill, strip + i * line_size);
      }
    }
    body(strip - image * layout_.strides[0] * size - first * line_size, begin * band_row_,
         end * band_row_);
  }
}

}  // namespace ridgeline::cpu
