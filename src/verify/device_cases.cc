#include "verify/device_cases.h"

#include <cmath>
#include <random>

#include "base/type_dispatch.h"
#include "ops/block_function.h"

namespace ridgeline {
namespace {

using enum DataType;
using onnx::NewNode;
using onnx::NewTensor;
using Cases = std::vector<DeviceCase>;
using List = std::vector<int64_t>;

// Even between the two bounds, and the same for the same name and shape.
NewTensor Random(const std::string& name, const Shape& shape, DataType type = kF32, double low = -1,
                 double high = 1) {
  std::mt19937 generator(name.front() + ElementCount(shape));
  std::vector<double> values(ElementCount(shape));
  for (double& value : values) {
    value = low + (high - low) * std::ldexp(static_cast<double>(generator()), -32);
    if (!IsFloat(type)) value = std::round(value);
  }
  return {name, Converted(Tensor::From(shape, values), type)};
}

NewTensor Given(const std::string& name, const Shape& shape, DataType type,
                const std::vector<double>& values) {
  return {name, Converted(Tensor::From(shape, values), type)};
}

NewTensor Integers(const std::string& name, const List& values) {
  return {name, Tensor::From({std::ssize(values)}, values)};
}

NewTensor Scalar(const std::string& name, double value, DataType type = kF32) {
  return Given(name, {}, type, {value});
}

// With a NaN, both infinities and a long stretch of minus infinity.
NewTensor NonFinite(const std::string& name, const Shape& shape) {
  NewTensor tensor = Random(name, shape);
  float* values = tensor.values.data<float>();
  const int64_t size = tensor.values.size();
  values[1] = values[size - 1] = NAN;
  values[size / 4] = HUGE_VALF;
  std::fill(values + size / 2, values + size * 3 / 4, -HUGE_VALF);
  return tensor;
}

// An operator of the domain `ridgeline` has a dot before its name.
NewNode Let(const std::string& output, std::string_view op, const std::vector<std::string>& inputs,
            const decltype(NewNode::attributes)& attributes = {}) {
  const bool is_ours = op.starts_with('.');
  return {is_ours ? "ridgeline" : "", std::string(op.substr(is_ours ? 1 : 0)), inputs, output,
          attributes};
}

Cases Products() {
  return {
      {"matmul with a tail",
       {Random("x", {2, 37, 45})},
       {Random("w", {45, 70}), Random("b", {70})},
       {Let("p", "MatMul", {"x", "w"}), Let("s", "Add", {"p", "b"}), Let("y", "Gelu", {"s"})}},
      {"matmul of one row",
       {Random("x", {1, 130})},
       {Random("w", {33, 130}), Random("b", {33})},
       {Let("y", "Gemm", {"x", "w", "b"}, {{"transB", 1}})}},
      {"matmul of transposed, broadcast inputs",
       {Random("a", {2, 1, 19, 9}), Random("b", {3, 35, 19})},
       {},
       {Let("c", "Transpose", {"a"}, {{"perm", List{0, 1, 3, 2}}}),
        Let("d", "Transpose", {"b"}, {{"perm", List{0, 2, 1}}}), Let("y", "MatMul", {"c", "d"})}},
      {"matmul of nothing",
       {Random("a", {4, 0}), Random("b", {0, 4})},
       {},
       {Let("y", "MatMul", {"a", "b"})}},
      {"attention",
       {Random("q", {2, 3, 17, 8}), Random("k", {2, 3, 40, 8}), Random("v", {2, 3, 40, 8}),
        Random("m", {2, 1, 17, 40})},
       {},
       {Let("y", "Attention", {"q", "k", "v", "m"})}},
      {"conv with a residual",
       {Random("x", {2, 6, 11, 9}), Random("r", {2, 35, 11, 9})},
       {Random("w", {35, 6, 3, 3}), Random("b", {35})},
       {Let("c", "Conv", {"x", "w", "b"}, {{"pads", List{1, 1, 1, 1}}}),
        Let("s", "Add", {"c", "r"}), Let("y", "Relu", {"s"})}},
      {"grouped, strided, dilated conv",
       {Random("x", {1, 6, 14, 13}), Random("w", {10, 3, 3, 2})},
       {},
       {Let("y", "Conv", {"x", "w"},
            {{"group", 2},
             {"strides", List{2, 3}},
             {"dilations", List{2, 1}},
             {"pads", List{0, 1, 2, 0}}})}},
      {"depthwise conv",
       {Random("x", {2, 19, 9, 10})},
       {Random("w", {19, 1, 3, 3})},
       {Let("y", "Conv", {"x", "w"},
            {{"group", 19}, {"strides", List{2, 2}}, {"pads", List{1, 1, 1, 1}}})}},
      {"conv on one axis",
       {Random("x", {1, 5, 70})},
       {Random("w", {7, 5, 4})},
       {Let("y", "Conv", {"x", "w"}, {{"auto_pad", "SAME_UPPER"}})}},
      {"transposed conv",
       {Random("x", {1, 5, 4, 6})},
       {Random("w", {5, 7, 3, 3})},
       {Let("y", "ConvTranspose", {"x", "w"},
            {{"strides", List{2, 2}}, {"pads", List{1, 0, 1, 0}}})}},
  };
}

Cases Reductions() {
  const decltype(NewNode::attributes) window = {
      {"kernel_shape", List{3, 3}}, {"strides", List{2, 2}}, {"pads", List{1, 1, 1, 1}}};
  const auto with = [&](const decltype(window)& more) {
    auto all = window;
    all.insert(all.end(), more.begin(), more.end());
    return all;
  };
  return {
      {"max pool",
       {Random("x", {2, 5, 9, 8})},
       {},
       {Let("y", "MaxPool", {"x"}, with({{"ceil_mode", 1}}))}},
      {"average pool", {Random("x", {2, 5, 9, 8})}, {}, {Let("y", "AveragePool", {"x"}, window)}},
      {"average pool with its padding",
       {Random("x", {1, 3, 4, 4})},
       {},
       {Let("y", "AveragePool", {"x"}, with({{"ceil_mode", 1}, {"count_include_pad", 1}}))}},
      {"reductions",
       {Random("x", {3, 5, 1100})},
       {Integers("a", {-1}), Integers("b", {0, 1})},
       {Let("y", "ReduceMean", {"x", "a"}), Let("z", "ReduceMax", {"x", "b"})}},
      {"softmax",
       {Random("x", {3, 5, 70}, kF32, -100, 100)},
       {},
       {Let("y", "Softmax", {"x"}), Let("z", "LogSoftmax", {"x"}, {{"axis", 1}})}},
      {"layer norm",
       {Random("x", {2, 5, 70}, kF32, 9, 11)},
       {Random("w", {70}), Random("b", {70})},
       {Let("y", "LayerNormalization", {"x", "w", "b"})}},
      {"RMS norm",
       {Random("x", {5, 33})},
       {Random("w", {33})},
       {Let("y", "RMSNormalization", {"x", "w"})}},
      {"running sum",
       {Random("x", {3, 9, 2}, kI64, -99, 99)},
       {Scalar("a", -2, kI64)},
       {Let("y", "CumSum", {"x", "a"}, {{"reverse", 1}, {"exclusive", 1}})}},
  };
}

Cases Elements() {
  return {
      {"broadcast functions",
       {Random("a", {3, 1, 37}), Random("b", {5, 1}, kF32, 1, 2)},
       {},
       {Let("c", "Div", {"a", "b"}), Let("d", "Erf", {"c"}), Let("e", "Sigmoid", {"c"}),
        Let("f", "Pow", {"b", "d"}), Let("g", "Tanh", {"f"}), Let("h", "Less", {"a", "b"}),
        Let("y", "Where", {"h", "e", "g"})}},
      {"ReLU and clip of NaN",
       {NonFinite("x", {67})},
       {Scalar("a", -0.5), Scalar("b", 0.5)},
       {Let("y", "Relu", {"x"}), Let("z", "Clip", {"x", "a", "b"})}},
      {"complex numbers and quaternions",
       {Random("a", {3, 1, 22, 2}), Random("b", {5, 1, 2}), Random("q", {37, 4})},
       {},
       {Let("c", ".ComplexMul", {"a", "b"}), Let("d", ".ComplexFFT", {"c"}),
        Let("y", ".ComplexFromParts", {"d"}), Let("e", ".QuaternionExp", {"q"}),
        Let("z", ".QuaternionMul", {"q", "e"})}},
      {"integer division",
       {Given("a", {4}, kI64, {8, -8, 7, 8e9}), Given("b", {4}, kI64, {-3, 3, -2, 1})},
       {},
       {Let("y", "Div", {"a", "b"}), Let("z", "Mod", {"a", "b"})}},
      {"casts",
       {Random("x", {50}, kF32, -300, 300)},
       {},
       {Let("h", "Cast", {"x"}, {{"to", 10}}), Let("y", "Cast", {"h"}, {{"to", 6}})}},
      {"gathers",
       {Random("x", {4, 9, 5}), Random("i", {2, 3}, kI64, -9, 8),
        Random("j", {4, 2, 5}, kI32, -9, 8)},
       {},
       {Let("y", "Gather", {"x", "i"}, {{"axis", -2}}),
        Let("z", "GatherElements", {"x", "j"}, {{"axis", 1}})}},
      {"scatter that adds to repeated rows",
       {Random("x", {6, 3, 37}), Random("i", {4, 5, 2}, kI64, -3, 2), Random("u", {4, 5, 37})},
       {},
       {Let("y", "ScatterND", {"x", "i", "u"}, {{"reduction", "add"}})}},
      {"slices, concat and padding",
       {Random("x", {4, 9, 5})},
       {Integers("a", {-1}), Integers("b", {INT64_MIN}), Integers("c", {1}), Integers("d", {-2}),
        Integers("p", {0, 2, -1, 1, 0, 3})},
       {Let("s", "Slice", {"x", "a", "b", "c", "d"}), Let("t", "Concat", {"s", "x"}, {{"axis", 1}}),
        Let("y", "Pad", {"t", "p"}), Let("z", "Pad", {"x", "p"}, {{"mode", "edge"}})}},
      {"resize",
       {Random("x", {1, 3, 5, 20})},
       {Integers("s", {1, 3, 11, 6})},
       {Let("y", "Resize", {"x", "", "", "s"}, {{"nearest_mode", "round_prefer_ceil"}}),
        Let("z", "Resize", {"x", "", "", "s"}, {{"mode", "linear"}})}},
      {"a shape from the data",
       {Random("x", {6, 8})},
       {Random("w", {8, 8}), Scalar("a", 0)},
       {Let("p", "MatMul", {"x", "w"}), Let("c", "Less", {"p", "a"}), Let("i", "NonZero", {"c"}),
        Let("y", "Gather", {"w", "i"})}},
  };
}

Cases FixedPoint() {
  const auto shorts = [](const std::string& name, const Shape& shape) {
    return Random(name, shape, kI16, -32767, 32767);
  };
  const auto rescale = [](double shift) {
    return Given("r", {1, 4}, kI64, {23170, 9000, std::exp2(shift - 1), shift});
  };
  return {
      {"int8 matmul at its extremes",
       {Random("x", {3, 64}, kU8, 255, 255)},
       {Random("w", {64, 5}, kI8, 127, 127)},
       {Let("y", "MatMulInteger", {"x", "w"})}},
      {"int8 conv with zero points",
       {Random("x", {1, 5, 7, 8}, kU8, 0, 255)},
       {Random("w", {9, 5, 3, 3}, kU8, 0, 255), Scalar("a", 7, kU8), Scalar("b", 130, kU8)},
       {Let("y", "ConvInteger", {"x", "w", "a", "b"}, {{"pads", List{1, 1, 1, 1}}})}},
      {"quantise and dequantise",
       {Random("x", {300})},
       {Scalar("s", 0.005), Scalar("o", 3, kI8)},
       {Let("y", "QuantizeLinear", {"x", "s", "o"}), Let("q", "QuantizeLinear", {"x", "s"}),
        Let("z", "DequantizeLinear", {"q", "s"})}},
      {"8-bit conv and rescale",
       {Random("x", {2, 6, 7, 5}, kU8, 0, 255), Random("o", {2, 9, 7, 5}, kI8, -128, 127)},
       {Random("w", {9, 6, 3, 3}, kI8, -127, 127), rescale(24)},
       {Let("c", ".Conv", {"x", "w"}, {{"pads", List{1, 1, 1, 1}}}),
        Let("y", ".Rescale", {"c", "r", "o"}, {{"to", 3}})}},
      {"16-bit matmul and rescale",
       {shorts("x", {9, 70})},
       {shorts("w", {70, 34}), rescale(32)},
       {Let("p", ".MatMul", {"x", "w"}), Let("y", ".Rescale", {"p", "r"}, {{"to", 5}})}},
      {"activation by table",
       {shorts("x", {500})},
       {Random("t", {257}, kI16, -9000, 9000)},
       {Let("y", ".Lookup", {"x", "t"}, {{"fraction_bits", 7}, {"adds_relu", 1}})}},
      {"integer softmax",
       {shorts("x", {4, 70})},
       {},
       {Let("y", ".Softmax", {"x"}, {{"multiplier", 23170}, {"shift", 14}})}},
      {"integer norm",
       {shorts("x", {4, 70})},
       {},
       {Let("y", ".Norm", {"x"}, {{"axis_count", 1}, {"epsilon", 5000}, {"centered", 1}})}},
  };
}

}  // namespace

std::vector<DeviceCase> DeviceCases() {
  Cases all;
  for (const Cases& family : {Products(), Reductions(), Elements(), FixedPoint()})
    all.insert(all.end(), family.begin(), family.end());
  return all;
}

}  // namespace ridgeline
