#include "quant/node_writer.h"

#include <utility>

#include "ops/block_function.h"

namespace ridgeline::quant {

Attributes AttributesOf(const Window& window) {
  Attributes attributes = {{"kernel_shape", window.kernel},
                           {"strides", window.strides},
                           {"dilations", window.dilations}};
  if (window.ceil_mode) attributes.emplace_back("ceil_mode", 1);
  if (window.padding == Window::Padding::kExplicit) {
    std::vector<int64_t> pads = window.pads_begin;
    pads.insert(pads.end(), window.pads_end.begin(), window.pads_end.end());
    attributes.emplace_back("pads", pads);
  } else {
    const bool upper = window.padding == Window::Padding::kSameUpper;
    attributes.emplace_back("auto_pad", upper ? "SAME_UPPER" : "SAME_LOWER");
  }
  return attributes;
}

Tensor ToFloats(const Channelwise& numbers) {
  const Shape shape = numbers.uniform() ? Shape() : Shape{std::ssize(numbers.values)};
  return Converted(Tensor::From(shape, numbers.values), DataType::kF32);
}

std::string NodeWriter::Add(onnx::NewNode node) {
  return emitted.changes.nodes.emplace_back(std::move(node)).output;
}

std::string NodeWriter::AddTensor(std::string name, Tensor values, bool nibbles) {
  emitted.changes.tensors.push_back({std::move(name), std::move(values), nibbles});
  return emitted.changes.tensors.back().name;
}

std::string NodeWriter::NameOf(const Value* value) {
  if (!value->fact.is_constant()) return value->name;
  const auto [entry, is_new] =
      constants_.try_emplace(value, "ridgeline:constant" + std::to_string(constants_.size()));
  return is_new ? AddTensor(entry->second, value->fact.constant) : entry->second;
}

std::string NodeWriter::AddConversion(std::string domain, std::string op_type,
                                      const std::string& input, const Format& format,
                                      const std::string& output, bool as_unsigned) {
  const Tensor steps = ToFloats(format.step);
  const Channelwise zero = format.step * Channelwise() + Channelwise{{as_unsigned ? 128.0 : 0}};
  const Tensor zeros = Converted(ToFloats(zero), as_unsigned ? DataType::kU8 : format.type());
  Attributes attributes;
  if (!format.step.uniform()) attributes.emplace_back("axis", format.step.axis);
  return Add({std::move(domain),
              std::move(op_type),
              {input, AddTensor(output + ":step", steps), AddTensor(output + ":zero", zeros)},
              output,
              attributes});
}

void NodeWriter::Conclude(const Layer& layer, const std::string& result) {
  emitted.changes.results.push_back(result);
  if (result != layer.output->name) return;
  for (const std::string& name : layer.inner_names) emitted.changes.stand_ins.emplace(name, result);
  for (const std::string& name : layer.synonyms) Add({"", "Identity", {result}, name});
}

}  // namespace ridgeline::quant
