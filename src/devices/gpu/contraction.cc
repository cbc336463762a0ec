#include "devices/gpu/contraction.h"

#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "base/type_dispatch.h"

namespace ridgeline::gpu {
namespace {

// The product as out[matrix, row, column], where a convolution's matrices are its groups.
class ContractionSource {
 public:
  ContractionSource(const Target& target, const Contraction& product, const Sink& sink)
      : code_(target), product_(product), sink_(sink), type_(product.packed.layout.type) {
    const Shape& shape = sink.output.layout.shape;
    const auto rank = std::ssize(shape);
    if (product.conv != nullptr) {
      row_axes_ = OrderWithInnermost(rank, 1);
      row_axes_.pop_back();
    } else {
      for (int64_t axis = 0; axis < rank - 1; ++axis) {
        const int64_t place = axis + 2 - rank + std::ssize(product.matrices);
        const bool varies = place >= 0 && axis < rank - 2 && product.matrices[place] > 1;
        (varies ? matrix_axes_ : row_axes_).push_back(axis);
      }
    }
    const Shape& packed = product.packed.layout.shape;
    matrices_ = packed[0];
    depth_ = packed[2];
    rows_ = ElementCount(Permute(shape, row_axes_));
    columns_ = product.conv != nullptr ? shape[1] / matrices_ : shape.back();
    channels_ = product.conv != nullptr ? product.x.layout.shape[1] / matrices_ : depth_;
  }

  BoundKernel Bind() {
    code_.target().is_cpu() ? EmitForCpu() : EmitForGpu();
    return code_.Finish();
  }

 private:
  // Where a row of the first operand starts, and for a convolution its window.
  struct Row {
    std::string offset;
    std::vector<std::string> corner;
  };

  // Integers wrap, which only the unsigned ones may.
  std::string SumType() const {
    return IsFloat(type_) ? std::string(StoredType(type_)) : SizeOf(type_) == 8 ? "u64" : "u32";
  }

  std::string MultiplyAdd(const std::string& a, const std::string& b,
                          const std::string& sum) const {
    return fmt::format(
        fmt::runtime(IsFloat(type_) ? "{2} = fma({0}, {1}, {2});" : "{2} += {0} * {1};"), a, b,
        sum);
  }

  // Groups count through tiles of rows first, which share their weights.
  void Start(int64_t tile_rows, int64_t tile_columns, int64_t threads) {
    const int64_t down = CeilDivide(rows_, tile_rows);
    const int64_t across = CeilDivide(columns_, tile_columns);
    code_.SetGrid({down * across * matrices_, threads});
    code_.Line("const Index down = {}, across = {};", code_.Number(down), code_.Number(across));
    code_.Line("const Index rows = {}, columns = {}, depth = {}, channels = {};",
               code_.Number(rows_), code_.Number(columns_), code_.Number(depth_),
               code_.Number(channels_));
    code_.Line("const Index top = (Index)GROUP % down * {};", tile_rows);
    code_.Line("const Index left = (Index)GROUP / down % across * {};", tile_columns);
    code_.Line("const Index matrix = (Index)GROUP / down / across;");
    const Strides& strides = product_.packed.layout.strides;
    code_.Line(
        "GLOBAL const {0}* weights = (GLOBAL const {0}*){1} + matrix * {2} + left / {3} * {4};",
        SumType(), code_.Buffer(product_.packed), code_.Number(strides[0]), tile_columns,
        code_.Number(strides[1]));
    code_.Line("const Index pitch = {};", strides[2] == kPanelColumns
                                              ? std::to_string(kPanelColumns)
                                              : code_.Number(strides[2]));
    code_.Line("const {} zero = {};", SumType(),
               product_.x_zero ? code_.Load(*product_.x_zero, "0") : "0");
    const Layout& x = product_.x.layout;
    code_.Line("const Index step = {};",
               code_.Number(product_.conv != nullptr ? x.strides[1] : x.strides.back()));
  }

  // A row past the end repeats the last.
  Row FindRow(const std::string& index) {
    const std::string row = code_.Let("Index", fmt::format("MIN({}, rows - 1)", index));
    const Layout& x = product_.x.layout;
    Position position{sink_.output.layout.shape, {{row, row_axes_}, {"matrix", matrix_axes_}}};
    if (product_.conv == nullptr) {
      position.shape.back() = depth_;
      return {code_.Let("Index", code_.Offset(position, x))};
    }
    const std::vector<std::string> at = code_.Coordinates(position);
    Row found;
    for (size_t axis = 2; axis < x.rank(); ++axis) {
      const WindowAxis along = product_.conv->window.Resolve(axis - 2, x.shape[axis]);
      found.corner.push_back(
          code_.Let("Index", fmt::format("{} * {} - {}", at[axis], Shared(along.stride, axis, 0),
                                         Shared(along.pad_begin, axis, 1))));
    }
    found.offset = code_.Let("Index", fmt::format("{} * {} + matrix * channels * step", at[0],
                                                  Shared(x.strides[0], 0, 2)));
    return found;
  }

  // The same argument for every row.
  std::string Shared(int64_t value, size_t axis, int kind) {
    std::string& name = shared_[{axis, kind}];
    if (name.empty()) name = code_.Number(value);
    return name;
  }

  // Declares how far into the window the variable `tap` is.
  std::vector<std::string> FindTap() {
    if (product_.conv == nullptr) return {};
    const Window& window = product_.conv->window;
    std::vector<std::string> tap =
        code_.Coordinates({window.kernel, {{"tap", RowMajorOrder(window.rank())}}});
    for (size_t axis = 0; axis < tap.size(); ++axis) {
      tap[axis] = code_.Let("Index", tap[axis] + " * " + code_.Number(window.dilations[axis]));
    }
    return tap;
  }

  // Declares whether the pixel is inside the image, and its offset.
  std::pair<std::string, std::string> FindPixel(const Row& row,
                                                const std::vector<std::string>& tap) {
    const Layout& x = product_.x.layout;
    std::string inside = "true";
    std::string offset = row.offset;
    for (size_t axis = 0; axis < tap.size(); ++axis) {
      const std::string at = code_.Let("Index", row.corner[axis] + " + " + tap[axis]);
      inside +=
          fmt::format(" && {0} >= 0 && {0} < {1}", at, Shared(x.shape[axis + 2], axis + 2, 3));
      offset += fmt::format(" + {} * {}", at, Shared(x.strides[axis + 2], axis + 2, 2));
    }
    inside = code_.Let("bool", inside);
    return {inside, code_.Let("Index", fmt::format("{} ? {} : 0", inside, offset))};
  }

  std::string Element(const std::string& offset) {
    std::string value =
        fmt::format("({}){}", SumType(), code_.Load(product_.x, offset + " + c * step"));
    return product_.x_zero ? value + " - zero" : value;
  }

  // Of the variables `row` and `column`.
  void Store(const std::string& sum) {
    const Shape& shape = sink_.output.layout.shape;
    const bool is_conv = product_.conv != nullptr;
    const std::string column = is_conv ? code_.Let("Index", "matrix * columns + column") : "column";
    sink_.Emit(code_,
               {shape,
                {{"row", row_axes_},
                 {"matrix", matrix_axes_},
                 {column, {is_conv ? 1 : std::ssize(shape) - 1}}}},
               fmt::format("({}){}", StoredType(type_), sum));
  }

  // One thread keeps a tile in vector registers.
  void EmitForCpu() {
    const int64_t most = code_.target().vector_lanes >= 16 ? 8 : 3;
    const int64_t height = rows_ == 1 ? 1 : most * 4 / std::max<int64_t>(SizeOf(type_), 4);
    const std::string vector = IsFloat(type_)       ? (SizeOf(type_) == 8 ? "double16" : "float16")
                               : SizeOf(type_) == 8 ? "ulong16"
                                                    : "uint16";
    Start(height, kPanelColumns, 1);
    std::vector<Row> rows;
    for (int64_t m = 0; m < height; ++m) {
      rows.push_back(FindRow(fmt::format("top + {}", m)));
      code_.Line("{0} sum{1}a = 0, sum{1}b = 0;", vector, m);
    }
    code_.Line("for (Index tap = 0; tap * channels < depth; ++tap) {{");
    const std::vector<std::string> tap = FindTap();
    std::vector<std::pair<std::string, std::string>> pixels;
    pixels.reserve(rows.size());
    for (const Row& row : rows) pixels.push_back(FindPixel(row, tap));
    code_.Line("for (Index c = 0; c < channels; ++c, weights += pitch) {{");
    code_.Line("const {0} a = vload16(0, weights), b = vload16(1, weights);", vector);
    for (int64_t m = 0; m < height; ++m) {
      const std::string element = code_.Let(SumType(), Element(pixels[m].second));
      const std::string x =
          code_.Let(vector, fmt::format("({})({} ? {} : 0)", vector, pixels[m].first, element));
      for (const char* half : {"a", "b"})
        code_.Line("{}", MultiplyAdd(x, half, fmt::format("sum{}{}", m, half)));
    }
    code_.Close(2);
    code_.Line("{} sums[{}][{}];", SumType(), height, kPanelColumns);
    for (int64_t m = 0; m < height; ++m)
      code_.Line("vstore16(sum{0}a, 0, sums[{0}]); vstore16(sum{0}b, 1, sums[{0}]);", m);
    code_.Line("for (Index row = top; row < MIN(top + {}, rows); ++row) {{", height);
    code_.Line("for (Index column = left; column < MIN(left + {}, columns); ++column) {{",
               kPanelColumns);
    Store("sums[row - top][column - left]");
    code_.Close(2);
  }

  // A group stages 16 steps of a tile in local memory, and each thread has 4 x 4 of its sums.
  void EmitForGpu() {
    constexpr int64_t kThreads = 128;
    constexpr int64_t kHeight = 64;
    constexpr int64_t kLoads = kHeight * 16 / kThreads;
    const std::string sum = SumType();
    code_.Line("LOCAL {0} a[16][{1} + 1];\nLOCAL {0} b[16][{2}];", sum, kHeight, kPanelColumns);
    Start(kHeight, kPanelColumns, kThreads);
    code_.Line("const int thread = THREAD;");
    std::vector<Row> rows;
    for (int64_t i = 0; i < kLoads; ++i)
      rows.push_back(FindRow(fmt::format("top + thread / 16 + {}", 8 * i)));
    code_.Line("{} sums[4][4] = {{{{0}}}};", sum);
    code_.Line("for (Index first = 0; first < depth; first += 16) {{");
    code_.Line("const Index k = first + thread % 16;");
    code_.Line("const Index tap = {0}, c = k - tap * channels;",
               product_.conv != nullptr ? "k / channels" : "0");
    const std::vector<std::string> tap = FindTap();
    for (int64_t i = 0; i < kLoads; ++i) {
      const auto [inside, offset] = FindPixel(rows[i], tap);
      code_.Line("a[thread % 16][thread / 16 + {}] = k < depth && {} ? {} : 0;", 8 * i, inside,
                 Element(offset));
    }
    code_.Line("for (int j = thread; j < 16 * {0}; j += {1}) {{", kPanelColumns, kThreads);
    code_.Line("const Index line = first + j / {};", kPanelColumns);
    code_.Line("b[j / {0}][j % {0}] = line < depth ? weights[line * pitch + j % {0}] : 0;",
               kPanelColumns);
    code_.Line("}}\nBARRIER;");
    code_.Line("#pragma unroll\nfor (int j = 0; j < 16; ++j) {{");
    code_.Line("#pragma unroll\nfor (int e = 0; e < 16; ++e) {}",
               MultiplyAdd("a[j][thread / 8 * 4 + e / 4]", "b[j][thread % 8 + e % 4 * 8]",
                           "sums[e / 4][e % 4]"));
    code_.Line("}}\nBARRIER;\n}}");
    code_.Line("#pragma unroll\nfor (int e = 0; e < 16; ++e) {{");
    code_.Line(
        "const Index row = top + thread / 8 * 4 + e / 4, column = left + thread % 8 + e % 4 * 8;");
    code_.Line("if (row < rows && column < columns) {{");
    Store("sums[e / 4][e % 4]");
    code_.Close(2);
  }

  KernelSource code_;
  const Contraction& product_;
  const Sink& sink_;
  DataType type_;
  Axes row_axes_;
  Axes matrix_axes_;
  int64_t matrices_;
  int64_t rows_;
  int64_t columns_;
  int64_t depth_;
  int64_t channels_;
  std::map<std::pair<size_t, int>, std::string> shared_;
};

}  // namespace

BoundKernel BindContraction(const Target& target, const Contraction& product, const Sink& sink) {
  return ContractionSource(target, product, sink).Bind();
}

}  // namespace ridgeline::gpu
