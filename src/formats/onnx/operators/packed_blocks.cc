// DequantizePacked: GGUF's block formats, decoded with elementwise nodes and views. Every term
// here is a matrix with one row for each block.
#include <algorithm>
#include <cmath>

#include "formats/onnx/operators/formula.h"
#include "ops/bit_cast.h"
#include "ops/gather.h"
#include "ops/parameters.h"
#include "ops/rearrange.h"

namespace ridgeline::onnx {
namespace {

Term Bytes(Term x, int64_t first, int64_t count) {
  return {x.builder, SliceAxis(*x.builder, x.value, 1, first, first + count)};
}

Term Reshaped(Term x, const Shape& sizes) {
  return {x.builder, ReshapeToSizes(*x.builder, x.value, sizes)};
}

Term Real(Term x) { return x.As(DataType::kF32); }

Term Field(Term x, int first_bit, int bits) {
  return Call(Function::kAnd, Call(Function::kShiftRight, x, x.Constant(first_bit)),
              x.Constant((1 << bits) - 1));
}

// The little-endian float at byte `first`.
Term FloatAt(Term block, int64_t first, DataType type = DataType::kF16) {
  const DataType word = type == DataType::kF16 ? DataType::kU16 : DataType::kU32;
  int64_t at = first + static_cast<int64_t>(SizeOf(type)) - 1;
  Term bits = Bytes(block, at, 1).As(word);
  while (at-- > first) bits = bits * 256 + Bytes(block, at, 1).As(word);
  return Real({block.builder, block.builder->Add(BitCast(type), {bits.value})});
}

Term Signed(Term bytes) {
  return Real({bytes.builder, bytes.builder->Add(BitCast(DataType::kI8), {bytes.value})});
}

// The fields of each `group` bytes: the lowest one of every byte, then the next, and so on.
Term Unpack(Term bytes, int bits, int64_t group) {
  const Term groups = Reshaped(bytes, {0, -1, group});
  std::vector<Value*> planes;
  for (int bit = 0; bit < 8; bit += bits) planes.push_back(Field(groups, bit, bits).value);
  return Reshaped({bytes.builder, Join(*bytes.builder, planes, 2)}, {0, -1});
}

Term Concatenate(Term a, Term b) { return {a.builder, Join(*a.builder, {a.value, b.value}, 1)}; }

Term LookUp(const std::vector<float>& table, Term index) {
  Value* values = index.builder->Constant(Tensor::From({std::ssize(table)}, table));
  return {index.builder, index.builder->Add(Gather(0), {values, index.As(DataType::kI64).value})};
}

// Applies each column of `factors` to its equal share of the columns of x.
Term BySubBlock(Function function, Term x, Term factors) {
  const int64_t count = factors.value->fact.dims()[1].value();
  return Reshaped(Call(function, Reshaped(x, {0, count, -1}), Reshaped(factors, {0, count, 1})),
                  {0, -1});
}

Term Scale(Term x, Term scales) { return BySubBlock(Function::kMultiply, x, scales); }

Term ScaleAndLower(Term q, Term scales, Term minima) {
  return BySubBlock(Function::kSubtract, Scale(Real(q), scales), minima);
}

Term FourBits(Term block, int64_t first) { return Unpack(Bytes(block, first, 16), 4, 16); }

Term FiveBits(Term block, int64_t first) {
  return FourBits(block, first + 4) + Unpack(Bytes(block, first, 4), 1, 1) * 16;
}

Term NonLinear(Term q) {
  return LookUp({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, q);
}

// Twice the values of float4e2m1, and half those of float8e8m0.
Term DecodeMxfp4(Term block) {
  std::vector<float> powers(256);
  for (int i = 0; i < 256; ++i) powers[i] = std::ldexp(1.0F, i - 128);
  return LookUp({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, FourBits(block, 1)) *
         LookUp(powers, Bytes(block, 0, 1));
}

Term DecodeQ2K(Term block) {
  const Term pairs = Bytes(block, 0, 16);
  return ScaleAndLower(Unpack(Bytes(block, 16, 64), 2, 32),
                       FloatAt(block, 80) * Real(Field(pairs, 0, 4)),
                       FloatAt(block, 82) * Real(Field(pairs, 4, 4)));
}

Term DecodeQ3K(Term block) {
  const Term q = Unpack(Bytes(block, 32, 64), 2, 32) + Unpack(Bytes(block, 0, 32), 1, 32) * 4;
  const Term scales = Unpack(Bytes(block, 96, 8), 4, 8) + Unpack(Bytes(block, 104, 4), 2, 4) * 16;
  return Scale(Real(q) + -4, FloatAt(block, 108) * (Real(scales) + -32));
}

// Twelve bytes hold eight scales and eight minima of six bits.
Term ScaleSixBit(Term block, Term q) {
  const auto factors = [&](int which) {
    const Term first = Bytes(block, 4 + int64_t{4} * which, 4);
    const Term last = Field(Bytes(block, 12, 4), 4 * which, 4) + Field(first, 6, 2) * 16;
    return FloatAt(block, int64_t{2} * which) * Real(Concatenate(Field(first, 0, 6), last));
  };
  return ScaleAndLower(q, factors(0), factors(1));
}

Term DecodeQ5K(Term block) {
  return ScaleSixBit(
      block, Unpack(Bytes(block, 48, 128), 4, 32) + Unpack(Bytes(block, 16, 32), 1, 32) * 16);
}

Term DecodeQ6K(Term block) {
  const Term q = Unpack(Bytes(block, 0, 128), 4, 64) + Unpack(Bytes(block, 128, 64), 2, 32) * 16;
  return Scale(Real(q) + -32, FloatAt(block, 208) * Signed(Bytes(block, 192, 16)));
}

Term DecodeIq4Xs(Term block) {
  const Term scales = Unpack(Bytes(block, 4, 4), 4, 1) + Unpack(Bytes(block, 2, 2), 2, 1) * 16;
  return Scale(NonLinear(Unpack(Bytes(block, 8, 128), 4, 16)),
               FloatAt(block, 0) * (Real(scales) + -32));
}

struct Format {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  Term (*decode)(Term block);
};

constexpr Format kFormats[] = {
    {"gguf:q4_0", 32, 18, [](Term b) { return FloatAt(b, 0) * (Real(FourBits(b, 2)) + -8); }},
    {"gguf:q4_1", 32, 20,
     [](Term b) { return FloatAt(b, 0) * Real(FourBits(b, 4)) + FloatAt(b, 2); }},
    {"gguf:q5_0", 32, 22, [](Term b) { return FloatAt(b, 0) * (Real(FiveBits(b, 2)) + -16); }},
    {"gguf:q5_1", 32, 24,
     [](Term b) { return FloatAt(b, 0) * Real(FiveBits(b, 4)) + FloatAt(b, 2); }},
    {"gguf:q8_0", 32, 34, [](Term b) { return FloatAt(b, 0) * Signed(Bytes(b, 2, 32)); }},
    {"gguf:q8_1", 32, 36, [](Term b) { return FloatAt(b, 0) * Signed(Bytes(b, 4, 32)); }},
    {"gguf:q2_k", 256, 84, DecodeQ2K},
    {"gguf:q3_k", 256, 110, DecodeQ3K},
    {"gguf:q4_k", 256, 144,
     [](Term b) { return ScaleSixBit(b, Unpack(Bytes(b, 16, 128), 4, 32)); }},
    {"gguf:q5_k", 256, 176, DecodeQ5K},
    {"gguf:q6_k", 256, 210, DecodeQ6K},
    {"gguf:q8_k", 256, 292,
     [](Term b) { return FloatAt(b, 0, DataType::kF32) * Signed(Bytes(b, 4, 256)); }},
    {"gguf:iq4_nl", 32, 18, [](Term b) { return FloatAt(b, 0) * NonLinear(FourBits(b, 2)); }},
    {"gguf:iq4_xs", 256, 136, DecodeIq4Xs},
    {"gguf:mxfp4", 32, 17, DecodeMxfp4},
};

Outputs ImportDequantizePacked(NodeContext& node) {
  const auto name = node.Get<std::string>("format");
  const Format* format = std::ranges::find(kFormats, name, &Format::name);
  if (format == std::end(kFormats)) ThrowUnsupported("format '{}' is not supported", name);
  const DataType type = ToDataType(node.Get<int64_t>("output_dtype", 1));
  RIDGELINE_REQUIRE(IsFloat(type), "output_dtype cannot be {}", NameOf(type));
  const auto shape = node.Get<Shape>("shape");
  RIDGELINE_REQUIRE(!shape.empty() && shape.back() % format->elements == 0,
                    "shape {} must end in a multiple of {}", ToString(shape), format->elements);
  const int64_t blocks = ElementCount(shape) / format->elements;
  Value* x = node.Input(0);
  RequireType(x->fact, DataType::kU8, "the input");
  const Dims dims = x->fact.shape.value_or(UnknownDims(1));
  RIDGELINE_REQUIRE(dims.size() == 1 && !Conflict(dims[0], blocks * format->bytes),
                    "shape {} needs a list of {} bytes, not {}", ToString(shape),
                    blocks * format->bytes, x->fact.ToString());
  const Term y =
      format->decode({&node, ReshapeTo(node, x, node.Integers({blocks, format->bytes}))});
  return {ReshapeTo(node, y.As(type).value, node.Integers(shape))};
}

constexpr Operator kOperators[] = {{"DequantizePacked", ImportDequantizePacked}};

}  // namespace

std::span<const Operator> PackedBlockOperators() { return kBuiltOperators<kOperators>; }

}  // namespace ridgeline::onnx
