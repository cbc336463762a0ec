#include "devices/cpu/integer_packing.h"

#include <algorithm>
#include <cstring>

#include "ops/integer_product.h"

namespace ridgeline::cpu {

int32_t ReadInteger(const std::byte* element, DataType type) {
  return Dispatch(NarrowTypes(), type, [&]<class T>() {
    T value = 0;
    std::memcpy(&value, element, sizeof(value));
    return int32_t{value};
  });
}

IntegerPacker::IntegerPacker(const Machine& machine, const Layout& source, int64_t run_length,
                             RowForm form)
    : machine_(machine),
      type_(source.type),
      form_(form),
      columns_(source.shape[0]),
      padded_columns_(RoundUp(columns_, machine.simd.lanes)),
      depth_(source.size() / columns_),
      run_length_(run_length),
      run_words_(CeilDivide(run_length, form == RowForm::kBytes    ? 4
                                        : form == RowForm::kHalves ? 2
                                                                   : 1)),
      words_(depth_ / run_length * run_words_),
      column_stride_(source.strides[0]) {
  for (int64_t start = 0; start < depth_; start += run_length) {
    run_offsets_.push_back(start * static_cast<int64_t>(SizeOf(type_)));
  }
  const Axes order = RowMajorOrder(source.rank());
  if (depth_ == 1 || MergedStride(source.shape, source.strides, std::span(order).subspan(1)) == 1) {
    return;
  }
  gather_.emplace(source, Layout::RowMajor(type_, source.shape), machine.simd.transpose);
  column_stride_ = depth_;
}

int64_t IntegerPacker::scratch_size() const {
  const int64_t gathered = gather_ ? columns_ * depth_ * static_cast<int64_t>(SizeOf(type_)) : 0;
  return machine_.simd.panel_columns * words_ + CeilDivide(gathered, sizeof(int32_t));
}

void IntegerPacker::Pack(const std::byte* source, const std::byte* zeros, int64_t zero_stride,
                         int32_t* packed, int32_t* scratch) const {
  const Simd& simd = machine_.simd;
  const auto size = static_cast<int64_t>(SizeOf(type_));
  if (gather_) {
    auto* gathered = reinterpret_cast<std::byte*>(scratch + simd.panel_columns * words_);
    gather_->Run(source, gathered);
    source = gathered;
  }
  const RowRuns runs{type_, run_offsets_.data(), std::ssize(run_offsets_), run_length_};
  Header& header = *new (packed) Header{.fits_bytes = SizeOf(type_) == 1};
  for (int64_t first = 0; first < columns_; first += simd.panel_columns) {
    const int64_t count = std::min(simd.panel_columns, columns_ - first);
    for (int64_t n = first; n < first + count; ++n) {
      const int32_t zero = ReadInteger(zeros + n * zero_stride, type_);
      const int32_t offset = form_ != RowForm::kBytes ? zero : type_ == DataType::kU8 ? 128 : 0;
      const RowTotals totals =
          simd.integer->write_row(source + n * column_stride_ * size, runs, offset, form_,
                                  reinterpret_cast<std::byte*>(scratch + (n - first) * words_));
      Zeros(packed)[n] = zero - offset;
      Sums(packed)[n] = static_cast<int32_t>(totals.sum - depth_ * (zero - offset));
      header = {std::max(header.most_squares, totals.squares), header.has_zeros || zero != offset,
                header.fits_bytes && zero == (type_ == DataType::kU8 ? 128 : 0)};
    }
    simd.transpose(sizeof(int32_t), reinterpret_cast<const std::byte*>(scratch), words_,
                   reinterpret_cast<std::byte*>(Panel(packed, first)), RoundUp(count, simd.lanes),
                   count, words_);
  }
}

}  // namespace ridgeline::cpu
