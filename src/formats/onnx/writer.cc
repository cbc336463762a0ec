// The numbers are the field numbers of onnx.proto.
#include "formats/onnx/writer.h"

#include <set>
#include <unordered_map>
#include <unordered_set>

#include "base/arithmetic.h"
#include "base/check.h"
#include "formats/onnx/element_types.h"
#include "formats/onnx/encode.h"
#include "formats/onnx/file_kind.h"
#include "formats/onnx/node_order.h"
#include "formats/onnx/wire.h"

namespace ridgeline::onnx {
namespace {

using Names = std::unordered_set<std::string_view>;

// Smaller tensors, such as shapes, stay in the graph.
constexpr int64_t kLeastWeightBytes = 256;

Tensor ToNibbles(const Tensor& values) {
  const std::vector<int8_t> codes = values.ToVector<int8_t>();
  std::vector<uint8_t> pairs(CeilDivide(std::ssize(codes), 2));
  for (size_t i = 0; i < codes.size(); ++i) pairs[i / 2] |= (codes[i] & 15) << (i % 2 * 4);
  return Tensor::From({std::ssize(pairs)}, pairs);
}

bool Measures(const NodeProto& node) { return node.op_type == "Shape" || node.op_type == "Size"; }

enum class Message : uint8_t { kOther, kFunction, kGraph, kNode, kAttribute, kSparse, kTensor };

// The kind of a field that may have tensors in it.
Message KindOf(Message parent, uint32_t field) {
  using enum Message;
  constexpr std::tuple<Message, uint32_t, Message> kFields[] = {
      {kFunction, 7, kNode},    {kFunction, 11, kAttribute}, {kGraph, 1, kNode},
      {kGraph, 5, kTensor},     {kGraph, 15, kSparse},       {kNode, 5, kAttribute},
      {kAttribute, 5, kTensor}, {kAttribute, 6, kGraph},     {kAttribute, 22, kSparse},
      {kSparse, 1, kTensor},    {kSparse, 2, kTensor}};
  for (const auto& [owner, number, kind] : kFields) {
    if (owner == parent && number == field) return kind;
  }
  return kOther;
}

class ModelWriter {
 public:
  ModelWriter(const ModelFile& model, const Changes& changes, bool separates_weights)
      : model_(model),
        changes_(changes),
        separates_weights_(separates_weights),
        reader_(model.Tensors()),
        proto_(ParseModelFile(model.graph())) {}

  std::string Write() {
    std::string message;
    const std::string_view source(reinterpret_cast<const char*>(model_.graph().data()),
                                  model_.graph().size());
    ForEachField(source, [&](const Field& field) {
      if (field.number() == 1 && edits()) {
        // From version 4, an initializer need not be an input.
        AddInteger(message, 1, std::max<int64_t>(field.Integer(), 4));
      } else if (field.number() == 7) {
        AddBytes(message, 7,
                 edits() ? EditedGraph(field.Bytes()) : Moved(field.Bytes(), Message::kGraph));
      } else if (field.number() == 25) {
        AddBytes(message, 25, Moved(field.Bytes(), Message::kFunction));
      } else {
        field.AppendTo(message);
      }
    });
    std::set<std::string_view> domains;
    for (const NewNode& node : changes_.nodes) {
      if (proto_.opsets.contains(node.domain) || !domains.insert(node.domain).second) continue;
      AddBytes(message, 8, Opset(node.domain, 1));
    }
    return message;
  }

  const std::vector<Tensor>& weights() const { return weights_; }

 private:
  friend class onnx::SubgraphWriter;

  bool edits() const { return !changes_.nodes.empty(); }

  // `data` is row-major.
  void AddData(std::string& tensor, const Tensor& data) {
    const auto bytes = static_cast<int64_t>(data.layout().bytes());
    if (!separates_weights_ || bytes < kLeastWeightBytes) {
      return AddBytes(tensor, 9, BytesOf(data));
    }
    AddBytes(tensor, 13, Entry("location", "weights"));
    AddBytes(tensor, 13, Entry("offset", std::to_string(weight_bytes_)));
    AddBytes(tensor, 13, Entry("length", std::to_string(bytes)));
    AddInteger(tensor, 14, 1);
    weights_.push_back(data);
    weight_bytes_ += RoundUp(bytes, kBundleAlignment);
  }

  std::string Encoded(const NewTensor& tensor) {
    std::string message = Heading(tensor);
    AddData(message, tensor.nibbles ? ToNibbles(tensor.values) : tensor.values.Contiguous());
    return message;
  }

  std::string MovedTensor(std::string_view source) {
    const TensorProto proto = ParseTensor(source);
    if (!proto.is_external && std::ssize(source) < kLeastWeightBytes) return std::string(source);
    std::string message;
    ForEachField(source, [&](const Field& field) {
      const uint32_t number = field.number();
      if (number <= 2 || number == 8 || number == 12 || number > 14) field.AppendTo(message);
    });
    AddData(message, reader_.ReadStored(proto));
    return message;
  }

  // `source`, with each tensor's data where it belongs. Importing has bounded the depth.
  std::string Moved(std::string_view source, Message kind) {
    if (kind == Message::kTensor) return MovedTensor(source);
    std::string message;
    ForEachField(source, [&](const Field& field) {
      const Message inner = KindOf(kind, field.number());
      if (inner == Message::kOther) return field.AppendTo(message);
      AddBytes(message, field.number(), Moved(field.Bytes(), inner));
    });
    return message;
  }

  std::string Renamed(std::string_view source, const Names& redefined) const {
    const bool is_shape = Measures(ParseNode(source));
    std::string message;
    ForEachField(source, [&](const Field& field) {
      if (field.number() == 2 && redefined.contains(field.Bytes())) {
        AddBytes(message, 2, std::string(field.Bytes()) + ":float");
      } else if (field.number() == 1 && is_shape && changes_.stand_ins.contains(field.Bytes())) {
        AddBytes(message, 1, changes_.stand_ins.find(field.Bytes())->second);
      } else {
        field.AppendTo(message);
      }
    });
    return message;
  }

  // Adds the nodes that the results need, in order. `needed` gets every name that they read.
  void AddNeededNodes(const std::vector<std::string>& encoded, Names& needed, std::string& graph) {
    std::vector<NodeProto> nodes;
    nodes.reserve(encoded.size());
    for (const std::string& node : encoded) nodes.push_back(ParseNode(node));
    std::vector<const NodeProto*> order = TopologicalOrder(nodes);
    for (auto node = order.rbegin(); node != order.rend(); ++node) {
      const auto is_needed = [&](std::string_view name) {
        return !name.empty() && needed.contains(name);
      };
      if (std::ranges::none_of((*node)->outputs, is_needed)) {
        *node = nullptr;
        continue;
      }
      for (const std::string_view name : NamesRead(**node)) needed.insert(name);
    }
    for (const NodeProto* node : order) {
      if (node != nullptr) AddBytes(graph, 1, Moved(encoded[node - nodes.data()], Message::kNode));
    }
  }

  std::string EditedGraph(std::string_view source) {
    Names redefined;
    for (const NewNode& node : changes_.nodes) redefined.insert(node.output);
    std::vector<std::string> nodes;
    ForEachField(source, [&](const Field& field) {
      if (field.number() == 1) nodes.push_back(Renamed(field.Bytes(), redefined));
    });
    for (const NewNode& node : changes_.nodes) nodes.push_back(Encode(node));
    Names needed(changes_.results.begin(), changes_.results.end());
    for (const ValueInfoProto& output : proto_.graph->outputs) needed.insert(output.name);
    std::string graph;
    AddNeededNodes(nodes, needed, graph);
    for (const NewTensor& tensor : changes_.tensors) {
      if (needed.contains(tensor.name)) AddBytes(graph, 5, Encoded(tensor));
    }
    for (const ValueInfoProto& input : proto_.graph->inputs) needed.insert(input.name);
    ForEachField(source, [&](const Field& field) {
      if (field.number() == 1 || field.number() == 13) return;
      if (field.number() == 5 && !needed.contains(ParseTensor(field.Bytes()).name)) return;
      if (field.number() == 11 && !needed.contains(ParseValueInfo(field.Bytes()).name)) return;
      const Message inner = KindOf(Message::kGraph, field.number());
      if (inner == Message::kOther) return field.AppendTo(graph);
      AddBytes(graph, field.number(), Moved(field.Bytes(), inner));
    });
    return graph;
  }

  const ModelFile& model_;
  const Changes& changes_;
  bool separates_weights_;
  TensorReader reader_;
  ModelProto proto_;
  std::vector<Tensor> weights_;
  int64_t weight_bytes_ = 0;
};

}  // namespace

struct SubgraphWriter::Parts {
  ModelWriter writer;
  std::string header;  // All but the graph.
  std::vector<std::string_view> nodes;
  std::unordered_map<std::string_view, std::string_view> initializers;
  std::unordered_map<std::string_view, DataType> types;
};

SubgraphWriter::SubgraphWriter(const ModelFile& model) {
  static const Changes kNone;
  parts_.reset(new Parts{ModelWriter(model, kNone, /*separates_weights=*/false)});
  const auto note = [&](const Field& field) {
    if (field.number() == 1) parts_->nodes.push_back(field.Bytes());
    if (field.number() == 5) parts_->initializers[ParseTensor(field.Bytes()).name] = field.Bytes();
    if (field.number() != 12 && field.number() != 13) return;
    const ValueInfoProto value = ParseValueInfo(field.Bytes());
    parts_->types[value.name] = value.InContainers(FindDataType(value.element_type));
  };
  ForEachField({reinterpret_cast<const char*>(model.graph().data()), model.graph().size()},
               [&](const Field& field) {
                 if (field.number() == 1)
                   AddInteger(parts_->header, 1, std::max<int64_t>(field.Integer(), 4));
                 if (field.number() == 7) ForEachField(field.Bytes(), note);
                 if (field.number() == 2 || field.number() == 8) field.AppendTo(parts_->header);
                 if (field.number() != 25) return;
                 AddBytes(parts_->header, 25,
                          parts_->writer.Moved(field.Bytes(), Message::kFunction));
               });
}

SubgraphWriter::~SubgraphWriter() = default;

std::string SubgraphWriter::Write(const Subgraph& subgraph) {
  ModelWriter& writer = parts_->writer;
  std::string graph;
  AddBytes(graph, 2, "subgraph");
  for (const size_t node : subgraph.nodes) {
    AddBytes(graph, 1, writer.Moved(parts_->nodes[node], Message::kNode));
  }
  for (const auto& [name, fact] : subgraph.constants) {
    // The stored one may have a type that importing has widened.
    const auto stored = parts_->initializers.find(name);
    AddBytes(graph, 5,
             stored != parts_->initializers.end()
                 ? writer.MovedTensor(stored->second)
                 : writer.Encoded({std::string(name), fact.constant}));
  }
  for (const auto& [name, fact] : subgraph.inputs) AddBytes(graph, 11, Declaration(name, fact));
  for (const auto& [name, fact] : subgraph.outputs) {
    AddBytes(graph, 12, Declaration(name, {fact.type}));
  }
  std::string model = parts_->header;
  AddBytes(model, 7, graph);
  return model;
}

DataType SubgraphWriter::DeclaredType(std::string_view name) const {
  const auto found = parts_->types.find(name);
  return found != parts_->types.end() ? found->second : DataType::kUndefined;
}

std::set<std::string> MeasuredTensors(const ModelFile& model) {
  const ModelProto proto = ParseModelFile(model.graph());
  std::set<std::string> names;
  for (const NodeProto& node : proto.graph->nodes) {
    if (Measures(node)) names.emplace(node.inputs.front());
  }
  return names;
}

std::string WriteOnnx(const ModelFile& model, const Changes& changes) {
  return ModelWriter(model, changes, /*separates_weights=*/false).Write();
}

std::vector<std::byte> WriteBundle(const ModelFile& model, const Changes& changes,
                                   std::string_view table, const std::optional<Key>& key) {
  ModelWriter writer(model, changes, /*separates_weights=*/true);
  const std::string graph = writer.Write();
  std::vector<Bytes> weights;
  for (const Tensor& tensor : writer.weights()) {
    weights.emplace_back(tensor.raw_data(), tensor.layout().bytes());
  }
  return MakeBundle(graph, table, weights, key);
}

}  // namespace ridgeline::onnx
