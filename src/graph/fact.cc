#include "graph/fact.h"

#include <cstring>
#include <type_traits>
#include <utility>

#include "base/check.h"
#include "base/type_dispatch.h"
#include "graph/unknown_rank.h"

namespace ridgeline {
namespace {

// Element `index` of a tensor of rank 0 or 1, or element 0 of any. It may be misaligned.
template <class T>
T Load(const Tensor& tensor, int64_t index) {
  const int64_t offset = index == 0 ? 0 : index * tensor.strides()[0];
  std::conditional_t<std::is_same_v<T, bool>, uint8_t, T> element;
  std::memcpy(&element, tensor.raw_data() + offset * static_cast<int64_t>(sizeof(T)), sizeof(T));
  return static_cast<T>(element);
}

}  // namespace

Fact Fact::Of(Tensor tensor) {
  using ContentTypes = TypeList<int64_t, int32_t, bool>;
  Fact fact = Of(tensor.layout());
  if (ContentTypes::Contains(fact.type) && tensor.rank() <= 1 && tensor.size() <= kMaxContents) {
    Dims& contents = fact.contents.emplace(tensor.size());
    Dispatch(ContentTypes(), fact.type, [&]<class T>() {
      for (int64_t i = 0; i < std::ssize(contents); ++i) contents[i] = Load<T>(tensor, i);
    });
  }
  fact.constant = std::move(tensor);
  return fact;
}

Fact Fact::Of(const Layout& layout) {
  return {.type = layout.type, .shape = Dims(layout.shape.begin(), layout.shape.end())};
}

const Dims& Fact::dims() const {
  if (!shape) {
    throw UnknownRankError(
        fmt::format("the rank of a {} input must be known before the run", NameOf(type)), this);
  }
  return *shape;
}

std::optional<Shape> Fact::KnownShape() const { return shape ? KnownValues(*shape) : std::nullopt; }

std::optional<std::vector<int64_t>> Fact::KnownIntegers() const {
  return contents ? KnownValues(*contents) : std::nullopt;
}

std::optional<double> Fact::KnownScalar() const {
  if (!is_constant() || constant.size() != 1 || IsComplex(type)) return std::nullopt;
  return Dispatch(AllTypes(), constant.type(), [&]<class T>() {
    using Wide = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
    return static_cast<double>(static_cast<Wide>(Load<T>(constant, 0)));
  });
}

std::string Fact::ToString() const {
  return std::string(NameOf(type)) + (shape ? ridgeline::ToString(*shape) : "[...]");
}

std::string KeyOfConstant(const Tensor& constant) {
  constexpr size_t kMaxComparedBytes = 512;
  const std::string form = std::string(NameOf(constant.type())) + ToString(constant.shape());
  if (constant.layout().bytes() > kMaxComparedBytes) {
    return fmt::format("{}{}{};", form, ToString(constant.strides()),
                       static_cast<const void*>(constant.raw_data()));
  }
  const Tensor dense = constant.Contiguous();
  const auto* bytes = reinterpret_cast<const char*>(dense.raw_data());
  return form + std::string(bytes, bytes + dense.layout().bytes());
}

}  // namespace ridgeline
