#include "hls/files.h"

#include <algorithm>

#include "base/check.h"
#include "hls/head.h"
#include "hls/source.h"

namespace ridgeline::hls {
namespace {

// Those of project/, and the headers that they share with Ridgeline.
constexpr std::pair<std::string_view, std::string_view> kCopiedFiles[] = {
#include "hls/project.inc"
};

struct NamedPort {
  std::string name;  // Such as "in0".
  std::string format;
  size_t stream;
};

std::vector<NamedPort> PortsOf(const Kernel& kernel) {
  std::vector<NamedPort> ports;
  ports.reserve(kernel.inputs.size() + kernel.outputs.size());
  for (size_t i = 0; i < kernel.inputs.size(); ++i) {
    ports.push_back({fmt::format("in{}", i), fmt::format("In{}", i), kernel.inputs[i].stream});
  }
  for (size_t i = 0; i < kernel.outputs.size(); ++i) {
    ports.push_back({fmt::format("out{}", i), fmt::format("Out{}", i), kernel.outputs[i]});
  }
  return ports;
}

// Empty unless it is a mover or loads weights.
std::string MemoryType(const Kernel& kernel) {
  if (kernel.loads_weights) return fmt::format("const {}_layer::Weight*", kernel.name);
  if (kernel.inputs.empty()) return fmt::format("const {}_layer::Out0::Word*", kernel.name);
  return kernel.outputs.empty() ? fmt::format("{}_layer::In0::Word*", kernel.name) : "";
}

void AddKernel(const Design& design, const Kernel& kernel, Files& files) {
  Source source;
  kernel.head->Write(source, design, kernel);
  std::string formats;
  std::string arguments = "int count";
  std::string interfaces = "#pragma HLS INTERFACE mode=s_axilite port=count\n";
  if (const std::string memory = MemoryType(kernel); !memory.empty()) {
    arguments += fmt::format(",\n    {} memory", memory);
    interfaces +=
        "#pragma HLS INTERFACE mode=m_axi port=memory offset=slave\n"
        "#pragma HLS INTERFACE mode=s_axilite port=memory\n";
  }
  for (const auto& [name, format, index] : PortsOf(kernel)) {
    const Stream& stream = design.streams[index];
    formats += fmt::format("using {} = fpga::Format<{}, {}, {}, {}>;\n", format,
                           TypeName(stream.type), stream.pixels, stream.channels, stream.lanes);
    arguments += fmt::format(",\n    {}_layer::{}::Stream& {}", kernel.name, format, name);
    interfaces += fmt::format("#pragma HLS INTERFACE mode=axis port={}\n", name);
  }
  if (const Tensor& weights = source.loaded(); weights.defined()) {
    files.emplace_back(
        fmt::format("kernels/{}_weights.bin", kernel.name),
        std::string(reinterpret_cast<const char*>(weights.raw_data()), weights.layout().bytes()));
    formats += fmt::format("using Weight = {};\n", TypeName(weights.type()));
  }
  if (!source.tables().empty()) {
    files.emplace_back(fmt::format("kernels/{}_tables.h", kernel.name), source.tables());
    formats += fmt::format("#include \"{}_tables.h\"\n", kernel.name);
  }
  files.emplace_back(fmt::format("kernels/{}.cpp", kernel.name),
                     fmt::format(R"(// For {1}.
#include "library/hypercomplex.h"
#include "library/movement.h"
#include "library/reductions.h"
#include "library/windows.h"

namespace {0}_layer {{
{2}}}  // namespace {0}_layer

extern "C" void {0}(
    {3}) {{
  using namespace fpga;
  using namespace {0}_layer;
{4}#pragma HLS INTERFACE mode=s_axilite port=return
{5}  for (int sample = 0; sample < count; ++sample) {{
{6}  }}
}}
)",
                                 kernel.name, Escaped(kernel.layer), formats, arguments, interfaces,
                                 source.preamble(), source.body()));
}

std::string LinkFile(const Design& design, const Part& part, const HlsReport& report) {
  std::string text = "[connectivity]\n";
  for (const Kernel& kernel : design.kernels) text += fmt::format("nk={0}:1:{0}_1\n", kernel.name);
  text += "\n";
  for (const HlsReport::Fifo& fifo : report.fifos) {
    text += fmt::format("stream_connect={}:{}:{}\n", fifo.from, fifo.to, fifo.depth);
  }
  text += "\n";
  constexpr int kBanks = 4;
  constexpr int kMostOnABank = 15;  // Vitis's limit.
  for (int count = 0; const Kernel& kernel : design.kernels) {
    if (MemoryType(kernel).empty()) continue;
    if (count == kBanks * kMostOnABank) {
      ThrowUnsupported("{}: at most {} kernels can reach memory", kernel.layer, count);
    }
    text += fmt::format("sp={}_1.memory:{}\n", kernel.name,
                        fmt::format(fmt::runtime(part.memory), count++ / kMostOnABank));
  }
  return text;
}

std::string KernelTable(const Design& design) {
  std::string includes;
  std::string entries;
  for (const Kernel& kernel : design.kernels) {
    includes += fmt::format("#include \"kernels/{}.cpp\"\n", kernel.name);
    entries += fmt::format("      {{\"{}\", [](Unit& unit) {{\n", kernel.name);
    const std::string memory = MemoryType(kernel);
    std::string arguments =
        memory.empty() ? "" : fmt::format(", static_cast<{}>(unit.Memory())", memory);
    for (const NamedPort& port : PortsOf(kernel)) {
      entries += fmt::format("         {0}_layer::{1}::Stream {2}(unit.Port(\"{2}\"));\n",
                             kernel.name, port.format, port.name);
      arguments += ", " + port.name;
    }
    entries += fmt::format("         {}(unit.count(){});\n       }}}},\n", kernel.name, arguments);
  }
  return fmt::format(
      "// Every kernel, for the simulator.\n{}#include \"simulator/simulator.h\"\n\n"
      "std::vector<simulator::Kernel> simulator::Kernels() {{\n  return {{\n{}  }};\n}}\n",
      includes, entries);
}

std::string PortList(const Design& design, const std::vector<Edge>& edges,
                     const std::vector<std::string>& order) {
  std::string text;
  for (const Edge& edge : edges) {
    const Stream& stream = design.streams[edge.stream];
    text += fmt::format(
        "          {{\"{}\", host::Type({}), {{{}}}, {}, {}, {}, {}, {}, {}}},  // \"{}\"\n",
        edge.kernel, static_cast<int>(stream.type), fmt::join(edge.shape, ", "),
        SizeOf(stream.type), stream.pixels, stream.channels, RoundUp(stream.channels, stream.lanes),
        edge.channels_first, std::ranges::find(order, edge.name) - order.begin(),
        Escaped(edge.name));
  }
  return text;
}

std::string Description(const Design& design, const std::vector<std::string>& kernels,
                        const Identity& identity, bool takes_batches) {
  std::string signs;
  for (const host::Signs& layer : identity.signs) {
    signs += fmt::format("          {{{}, {}, {{", layer.filters, layer.depth);
    for (const auto [filter, first, second, differ] : layer.pairs) {
      signs += fmt::format("{{{}, {}, {}, {}}}, ", filter, first, second, differ);
    }
    signs += "}},\n";
  }
  std::string embedded;
  std::string weights;
  for (const Kernel& kernel : design.kernels) {
    if (!kernel.loads_weights) continue;
    embedded += fmt::format("EMBED_FILE({0}_weights, \"kernels/{0}_weights.bin\");\n", kernel.name);
    weights += fmt::format("          {{\"{0}\", {0}_weights, {0}_weights_end}},\n", kernel.name);
  }
  return fmt::format(R"(#include "host/design.h"
#include "host/embed_file.h"

{}
const host::Design& host::TheDesign() {{
  static const Design kDesign = {{
      {{"{}"}},
      {{
{}      }},
      {{
{}      }},
      {{
{}      }},
      {},
      {:#x},
      {{
{}      }},
  }};
  return kDesign;
}}
)",
                     embedded, fmt::join(kernels, "\", \""), weights,
                     PortList(design, design.inputs, identity.inputs),
                     PortList(design, design.outputs, identity.outputs), takes_batches,
                     identity.digest, signs);
}

}  // namespace

Files ProjectFiles(const Design& design, const Part& part, const HlsReport& report,
                   const Identity& identity, bool takes_batches) {
  std::vector<std::string> kernels;
  kernels.reserve(design.kernels.size());
  for (const Kernel& kernel : design.kernels) kernels.push_back(kernel.name);
  Files files = {{kSettingsFile, fmt::format("PLATFORM ?= {}\nKERNELS := {}\n", part.platform,
                                             fmt::join(kernels, " "))},
                 {"link.cfg", LinkFile(design, part, report)},
                 {"kernels.cpp", KernelTable(design)},
                 {"design.cpp", Description(design, kernels, identity, takes_batches)},
                 {"report.txt", ToText(report)}};
  for (const Kernel& kernel : design.kernels) AddKernel(design, kernel, files);
  files.insert(files.end(), std::begin(kCopiedFiles), std::end(kCopiedFiles));
  return files;
}

}  // namespace ridgeline::hls
