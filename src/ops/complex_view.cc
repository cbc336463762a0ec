#include "ops/complex_view.h"

#include "base/type_dispatch.h"
#include "ops/algebra.h"
#include "ops/parameters.h"

namespace ridgeline {

std::vector<Fact> ComplexView::Infer(Facts inputs) const {
  RequireInputCount(inputs, 1, 1);
  const Fact& x = *inputs[0];
  Fact result{PartTypeOf(x.type), x.shape};
  if (IsComplex(x.type)) {
    if (result.shape) result.shape->emplace_back(2);
    return {result};
  }
  RIDGELINE_REQUIRE(FloatTypes::Contains(x.type), "the parts must be float32 or float64, not {}",
                    NameOf(x.type));
  RequireParts(x, 2);
  result.type = x.type == DataType::kF32 ? DataType::kC64 : DataType::kC128;
  if (result.shape) result.shape->pop_back();
  return {result};
}

std::optional<View> ComplexView::MakeView(const Layout& source, Facts /*inputs*/,
                                          const Shape& shape) const {
  if (IsComplex(source.type)) return View{source.Parts().strides};
  if (ElementCount(shape) == 0) return View{RowMajorStrides(shape)};
  if (source.strides.back() != 1) return std::nullopt;
  View view;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && source.strides[axis] % 2 != 0) return std::nullopt;
    view.strides.push_back(source.strides[axis] / 2);
  }
  return view;
}

Value* PartsOf(Builder& builder, Value* x) {
  if (!IsComplex(x->fact.type)) return x;
  return x->MadeBy<ComplexView>() != nullptr ? x->producer->inputs[0]
                                             : builder.Add(ComplexView(), {x});
}

}  // namespace ridgeline
