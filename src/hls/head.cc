#include "hls/head.h"

#include "hls/estimates.h"
#include "hls/tail.h"

namespace ridgeline::hls {

void Head::WriteEnds(Source& source, const Design& design, const Kernel& kernel, DataType type) {
  source.Line("Reader<In0, {}> x(in0);", kernel.lanes.in);
  source.Line("Writer<Out0, {}> y(out0);", kernel.lanes.out);
  WriteTail(source, design, kernel, type);
}

std::string_view Combining::Name() const {
  return kind == Reduce::Kind::kMax   ? "Maximizing"
         : kind == Reduce::Kind::kMin ? "Minimizing"
                                      : "Summing";
}

void Combining::WriteTerm(Source& source, DataType element) const {
  source.Line("const auto term = []({} element, int /*step*/, int /*lane*/) {{", TypeName(element));
  const auto input = [](size_t /*index*/) -> std::string { return "element"; };
  source.Line("return {};", term ? WriteExpression(source, *term, input) : input(0));
  source.Line("}};");
}

int64_t Combining::cycles() const { return total == DataType::kF32 ? kFloatSumCycles : 1; }

}  // namespace ridgeline::hls
