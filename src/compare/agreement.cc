#include "compare/agreement.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/strided_copy.h"
#include "base/strides.h"
#include "base/type_dispatch.h"
#include "ops/block_function.h"
#include "ridgeline/sequence.h"

namespace ridgeline::compare {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
// More channels are judged in each sample alone, or their sums would outweigh the tensors.
constexpr size_t kMaxKeptChannels = 65'536;

int64_t ChannelAxis(size_t rank, Channels channels) {
  return channels == Channels::kSecondAxis && rank > 1 ? 1 : static_cast<int64_t>(rank) - 1;
}

Axes RowOrder(size_t rank, Channels channels) {
  return rank == 0 ? Axes() : OrderWithInnermost(rank, ChannelAxis(rank, channels));
}

// Row-major, with the channels moved to the last axis.
Tensor RowsOf(const Tensor& tensor, Channels channels, DataType type) {
  const Axes order = RowOrder(tensor.rank(), channels);
  const Tensor rows = tensor.View(Permute(tensor.shape(), order), Permute(tensor.strides(), order));
  return Converted(rows, type);
}

std::vector<std::optional<int64_t>> RowIndex(int64_t row, const Shape& rows_shape, int64_t axis) {
  std::vector<std::optional<int64_t>> index(rows_shape.size() - 1);
  for (size_t i = index.size(); i-- > 0; row /= rows_shape[i]) index[i] = row % rows_shape[i];
  index.emplace(index.begin() + axis);
  return index;
}

// The first of the largest, or as in NumPy the first NaN.
template <class T>
int64_t Top1(std::span<const T> row) {
  const auto less = [](T a, T b) { return !std::isnan(a) && (std::isnan(b) || a < b); };
  return std::ranges::max_element(row, less) - row.begin();
}

template <class Wide>
void FindWorst(const std::vector<Power<Wide>>& channels, int64_t axis,
               std::optional<WorstChannel>& worst) {
  for (int64_t index = 0; index < std::ssize(channels); ++index) {
    const double snr = channels[index].Snr();
    if (snr < (worst ? worst->snr : kInfinity)) worst = {snr, axis, index};
  }
}

// Equal for the values that can be compared.
std::string KindOf(const Tensor& value) {
  if (!value.defined()) return "absent";
  if (IsSequence(value.type())) return fmt::format("a sequence of {}", ItemsOf(value).size());
  return ToString(value.shape());
}

}  // namespace

Tensor CopyAsRows(const Tensor& tensor, Channels channels, Allocator& allocator) {
  const Shape& shape = tensor.shape();
  Tensor copy = Tensor(tensor.type(), shape, allocator)
                    .View(shape, DenseStrides(shape, RowOrder(shape.size(), channels)));
  CopyElements(tensor, copy);
  return copy;
}

void Agreement::Add(const Tensor& actual, const Tensor& expected, int64_t sample) {
  compared_ = true;
  const std::string kind = KindOf(actual);
  const std::string expected_kind = KindOf(expected);
  if (kind != expected_kind) {
    if (!counts_.problem.empty()) return;
    counts_.problem = fmt::format("in sample {} it is {}, not {}", sample, kind, expected_kind);
    total_.noise = counts_.max_error = kInfinity;
  } else if (IsSequence(actual.type())) {
    const std::span<const Tensor> items = ItemsOf(actual);
    for (size_t i = 0; i < items.size(); ++i) Add(items[i], ItemsOf(expected)[i], sample);
  } else if (actual.defined() && actual.size() > 0) {
    AddTensors(actual, expected, sample);
  }
}

void Agreement::AddTensors(const Tensor& actual, const Tensor& expected, int64_t sample) {
  if (IsComplex(actual.type()) && IsComplex(expected.type())) {
    return AddTensors(actual.Parts(), expected.Parts(), sample);
  }
  const auto add = [&]<class T, class Wide>(T, Wide) {
    AddRows<T, Wide>(RowsOf(actual, channels_, kDataTypeOf<T>),
                     RowsOf(expected, channels_, kDataTypeOf<T>), sample);
  };
  const auto both = [&](DataType type) { return actual.type() == type && expected.type() == type; };
  const auto fits_float = [](DataType type) { return type == DataType::kF32 || SizeOf(type) <= 2; };
  if (fits_float(actual.type()) && fits_float(expected.type())) {
    add(0.0F, 0.0);
  } else if (both(DataType::kI64)) {
    add(int64_t{0}, 0.0L);
  } else if (both(DataType::kU64)) {
    add(uint64_t{0}, 0.0L);
  } else {
    add(0.0, 0.0L);
  }
}

template <class T, class Wide>
void Agreement::AddRows(const Tensor& actual_rows, const Tensor& expected_rows, int64_t sample) {
  const Shape& shape = actual_rows.shape();
  const size_t width = shape.empty() ? 1 : shape.back();
  const int64_t rows = actual_rows.size() / static_cast<int64_t>(width);
  const int64_t axis = ChannelAxis(shape.size(), channels_);
  std::vector<Power<Wide>> channels(width);
  Wide max_error = counts_.max_error;
  int64_t differing = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const std::span<const T> actual(actual_rows.data<T>() + row * width, width);
    const std::span<const T> expected(expected_rows.data<T>() + row * width, width);
    Power<Wide> sum;
    for (size_t i = 0; i < width; ++i) {
      const auto wanted = static_cast<Wide>(expected[i]);
      const Wide error = Distance(static_cast<Wide>(actual[i]), wanted);
      const Power<Wide> power{std::isfinite(wanted) ? wanted * wanted : 0, error * error};
      sum += power;
      channels[i] += power;
      max_error = std::max(max_error, error);
      differing += error != 0;
    }
    total_ += sum;
    std::optional<WorstRow>& worst = counts_.worst_row;
    if (const double snr = sum.Snr(); snr < (worst ? worst->snr : kInfinity) && axis >= 0) {
      worst = {snr, sample, RowIndex(row, shape, axis)};
    }
    if (top1_ && width > 1) {
      ++top1_rows_;
      top1_equal_ += Top1(actual) == Top1(expected);
    }
  }
  counts_.values += actual_rows.size();
  counts_.differing += differing;
  counts_.max_error = static_cast<double>(max_error);
  if (axis >= 0) AddChannels(channels, axis);
}

template <class Wide>
void Agreement::AddChannels(const std::vector<Power<Wide>>& channels, int64_t axis) {
  if (kept_channels_.empty()) kept_axis_ = axis;
  if (channels.size() > kMaxKeptChannels || axis != kept_axis_) {
    return FindWorst(channels, axis, counts_.worst_channel);
  }
  kept_channels_.resize(std::max(kept_channels_.size(), channels.size()));
  for (size_t i = 0; i < channels.size(); ++i) kept_channels_[i] += channels[i];
}

void Agreement::Report(TensorComparison& result) const {
  if (!compared_) return;
  result.snr = total_.Snr();
  result.problem = counts_.problem;
  result.max_error = counts_.max_error;
  result.values = counts_.values;
  result.differing = counts_.differing;
  result.worst_row = counts_.worst_row;
  result.worst_channel = counts_.worst_channel;
  FindWorst(kept_channels_, kept_axis_, result.worst_channel);
}

}  // namespace ridgeline::compare
