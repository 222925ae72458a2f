#include "graft/serialization/onnx/exporting/encoder.h"

#include <algorithm>
#include <unordered_map>

#include "graft/graph/weight.h"
#include "graft/serialization/onnx/element_type.h"
#include "graft/serialization/onnx/exporting/spelled.h"

namespace graft::serialization::exporting {
namespace {

// The numbers of the fields in onnx.proto, by message.
struct InModel {
  enum : uint8_t {
    IrVersion = 1,
    Producer = 2,
    Domain = 4,
    Doc = 6,
    Graph = 7,
    Opset = 8,
    Metadata = 14
  };
};
struct InGraph {
  enum : uint8_t { Node = 1, Name = 2, Initializer = 5, Input = 11, Output = 12 };
};
struct InNode {
  enum : uint8_t { Input = 1, Output = 2, Name = 3, Type = 4, Attribute = 5, Domain = 7 };
};
struct InAttribute {
  enum : uint8_t {
    Name = 1,
    Real = 2,
    Integer = 3,
    Text = 4,
    Tensor = 5,
    Graph = 6,
    Reals = 7,
    Integers = 8,
    Texts = 9,
    Kind = 20
  };
};
struct InTensor {
  enum : uint8_t { Sizes = 1, Type = 2, Name = 8, Raw = 9, External = 13, Location = 14 };
};
// Entries, opsets, ports, types and sizes have just these.
constexpr int first = 1;
constexpr int second = 2;

constexpr int64_t oldest_opset = 18;
constexpr size_t smallest_external_tensor = 1024;
constexpr uint64_t external_alignment = 64;

int64_t ir_version(int64_t opset) {
  // By opset, from the oldest.
  constexpr int64_t versions[] = {8, 9, 9, 10, 10, 11, 12, 13};
  return versions[std::min(opset - oldest_opset, std::ssize(versions) - 1)];
}

Message entry(std::string_view key, std::string_view value) {
  return Message().text(first, key).text(second, value);
}

Message port(const std::string& name, const TensorType& type, bool with_labels) {
  Message tensor = Message().integer(first, onnx::code_of(type.dtype));
  if (type.shape.has_rank()) {
    Message shape;
    for (const Dim& dim : type.shape.dims()) {
      Message size;
      if (dim.is_known()) size.integer(first, dim.value());
      if (!dim.is_known() && with_labels && !dim.label().empty()) size.text(second, dim.label());
      shape.nested(first, size);
    }
    tensor.nested(second, shape);
  }
  return Message().text(first, name).nested(second, Message().nested(first, tensor));
}

class UniqueNames {
 public:
  /// `wish`, with a number after it if it is taken.
  std::string claim(const std::string& wish) {
    std::string name = wish;
    while (!repeats_.try_emplace(name).second) name = cat(wish, '_', ++repeats_[wish]);
    return name;
  }

 private:
  std::unordered_map<std::string, int64_t> repeats_;
};

// What all the graphs of a model share.
struct Shared {
  DataFile* data;
  UniqueNames tensors;
  UniqueNames nodes;
  std::map<std::string, int64_t> opsets = {{"", oldest_opset}};
};

Message encode_tensor(const std::string& name, const HostTensorND& value, DataFile* data) {
  Message tensor;
  for (const int64_t size : value.shape()) tensor.integer(InTensor::Sizes, size);
  tensor.integer(InTensor::Type, onnx::code_of(value.dtype())).text(InTensor::Name, name);
  if (data == nullptr || value.bytes() < smallest_external_tensor) {
    return tensor.elements(InTensor::Raw, value);
  }
  data->content.append(std::string(-data->content.size() % external_alignment, '\0'));
  tensor.nested(InTensor::External, entry("location", data->name))
      .nested(InTensor::External, entry("offset", cat(data->content.size())))
      .nested(InTensor::External, entry("length", cat(value.bytes())));
  data->content.append(value);
  return tensor.integer(InTensor::Location, 1);
}

// The name that a user or a file gave to a weight. Empty for anything else.
std::string weight_name(const OperatorNode& node) {
  if (node.op().source() == nullptr) return "";
  const Attributes attributes = node.op().attributes();
  const auto* name = std::get_if<std::string>(find_attribute(attributes, "name"));
  return name != nullptr ? *name : "";
}

class GraphEncoder {
 public:
  /// The network's last inputs are the outer tensors called `captured`.
  GraphEncoder(Shared& shared, const Network& network, std::span<const std::string> captured,
               bool is_main)
      : shared_(shared),
        network_(network),
        nodes_(network.nodes()),
        nr_listed_(network.inputs.size() - captured.size()),
        is_main_(is_main),
        names_(network.graph->nr_vars()),
        is_read_(network.graph->nr_vars()) {
    for (size_t i = 0; i < network.inputs.size(); ++i) {
      const SymbolVar input = network.inputs[i];
      name_of(input) =
          i < nr_listed_ ? shared_.tensors.claim(input.name()) : captured[i - nr_listed_];
    }
    name_outputs();
    name_the_rest();
  }

  Message encode(const std::string& name, std::span<const TensorType> output_types) {
    Message graph;
    Message weights;
    for (const OperatorNode* node : nodes_) {
      const Source* source = node->op().source();
      if (source == nullptr) {
        graph.nested(InGraph::Node, encode_node(*node));
      } else if (source->kind != Source::Kind::Input) {
        weights.nested(InGraph::Initializer, encode_tensor(name_of(node->output()),
                                                           source->weight->value(), shared_.data));
      }
    }
    graph.append(copies_);
    graph.text(InGraph::Name, name).append(weights);
    for (const SymbolVar input : std::span(network_.inputs).first(nr_listed_)) {
      graph.nested(InGraph::Input, port(name_of(input), input.type(), is_main_));
    }
    for (size_t i = 0; i < output_types.size(); ++i) {
      graph.nested(InGraph::Output, port(output_names_[i], output_types[i], is_main_));
    }
    return graph;
  }

 private:
  std::string& name_of(SymbolVar var) { return names_[var->id()]; }

  // An output that is a source, or another output, is a copy of that.
  void name_outputs() {
    for (const auto& [wish, var, discarded] : network_.outputs) {
      is_read_[var->id()] = true;
      if (is_main_ && !wish.empty() && name_of(var) == wish) {
        output_names_.push_back(wish);
        continue;
      }
      output_names_.push_back(shared_.tensors.claim(is_main_ && !wish.empty() ? wish : "result"));
      const bool is_own = var.owner().op().source() == nullptr ||
                          (is_main_ && weight_name(var.owner()) == output_names_.back());
      if (is_own && name_of(var).empty()) {
        name_of(var) = output_names_.back();
      } else {
        copied_outputs_.push_back(output_names_.size() - 1);
      }
    }
  }

  // Weights choose first, then the other tensors that have names.
  void name_the_rest() {
    const auto name_all = [&](const std::function<std::string(SymbolVar)>& wish_of) {
      for (const OperatorNode* node : nodes_) {
        for (const SymbolVar var : node->outputs()) {
          const std::string wish = name_of(var).empty() ? wish_of(var) : "";
          if (!wish.empty()) name_of(var) = shared_.tensors.claim(wish);
        }
      }
    };
    name_all([](SymbolVar var) { return weight_name(var.owner()); });
    name_all([](SymbolVar var) { return var->names().empty() ? "" : var.name(); });
    name_all([](SymbolVar var) {
      const OperatorNode& node = var.owner();
      return cat(node.name(), node.name().empty() ? "" : "/",
                 node.op().source() != nullptr ? "constant" : node.op().title());
    });
    for (const OperatorNode* node : nodes_) {
      for (const SymbolVar input : node->inputs()) is_read_[input->id()] = true;
    }
    for (const size_t i : copied_outputs_) {
      copies_.nested(InGraph::Node, Message()
                                        .text(InNode::Input, name_of(network_.outputs[i].var))
                                        .text(InNode::Output, output_names_[i])
                                        .text(InNode::Type, "Identity"));
    }
  }

  Message encode_node(const OperatorNode& node) {
    const auto& op = node.cast_final_safe<Spelled>();
    const Spelling& spelling = op.spelling();
    int64_t& opset = shared_.opsets[spelling.domain];
    opset = std::max(opset, spelling.since);

    std::vector<std::string> inputs;
    for (const SymbolVar input : node.inputs()) inputs.push_back(name_of(input));
    Message message;
    for (size_t next = 0; const bool is_given : op.is_given()) {
      message.text(InNode::Input, is_given ? inputs[next++] : "");
    }
    size_t count = node.outputs().size();
    while (spelling.has_optional_outputs && count > 1 && !is_read_[node.output(count - 1)->id()]) {
      --count;
    }
    for (size_t i = 0; i < count; ++i) message.text(InNode::Output, name_of(node.output(i)));
    // Of the nodes that stand for one of graft's, that with a named result takes its name.
    const bool is_helper = node.name().empty() || node.output()->names().empty();
    message.text(InNode::Name,
                 shared_.nodes.claim(is_helper ? name_of(node.output()) : node.name()));
    message.text(InNode::Type, spelling.type);
    for (const Attribute& attribute : spelling.attributes) {
      message.nested(InNode::Attribute,
                     encode_attribute(attribute, std::span(inputs).last(spelling.nr_captured)));
    }
    if (!spelling.domain.empty()) message.text(InNode::Domain, spelling.domain);
    return message;
  }

  Message encode_body(const std::string& name, const Network& body,
                      std::span<const std::string> captured) {
    std::vector<TensorType> types;
    for (const NamedVar& output : body.outputs) types.push_back(output.var.type());
    return GraphEncoder(shared_, body, captured, false).encode(name, types);
  }

  Message encode_attribute(const Attribute& attribute, std::span<const std::string> captured) {
    Message message = Message().text(InAttribute::Name, attribute.name);
    const auto add = [&]<class T>(const T& value) -> int {
      if constexpr (std::integral<T>) {
        message.integer(InAttribute::Integer, value);
        return InAttribute::Integer;
      } else if constexpr (std::same_as<T, double>) {
        message.real(InAttribute::Real, static_cast<float>(value));
        return InAttribute::Real;
      } else if constexpr (std::same_as<T, std::string>) {
        message.text(InAttribute::Text, value);
        return InAttribute::Text;
      } else if constexpr (std::same_as<T, HostTensorND>) {
        message.nested(InAttribute::Tensor, encode_tensor("", value, nullptr));
        return InAttribute::Tensor;
      } else if constexpr (std::same_as<T, Subgraph>) {
        message.nested(InAttribute::Graph, encode_body(attribute.name, value.network(), captured));
        return InAttribute::Graph;
      } else if constexpr (std::same_as<T, std::vector<int64_t>>) {
        for (const int64_t one : value) message.integer(InAttribute::Integers, one);
        return InAttribute::Integers;
      } else if constexpr (std::same_as<T, std::vector<double>>) {
        for (const double one : value) message.real(InAttribute::Reals, static_cast<float>(one));
        return InAttribute::Reals;
      } else {
        for (const std::string& one : value) message.text(InAttribute::Texts, one);
        return InAttribute::Texts;
      }
    };
    // The kinds are numbered as their fields are, but from 1.
    return message.integer(InAttribute::Kind, std::visit(add, attribute.value) - 1);
  }

  Shared& shared_;
  const Network& network_;
  std::vector<const OperatorNode*> nodes_;
  size_t nr_listed_;
  bool is_main_;
  // Both by variable.
  std::vector<std::string> names_;
  std::vector<bool> is_read_;
  std::vector<std::string> output_names_;
  std::vector<size_t> copied_outputs_;
  Message copies_;
};

}  // namespace

Message encode_model(const LoweredModel& model, DataFile* data) {
  const auto& metadata = model.network.metadata;
  const auto entry_or = [&](const std::string& key, const std::string& fallback) {
    const auto found = metadata.find(key);
    return found != metadata.end() && !found->second.empty() ? found->second : fallback;
  };
  Shared shared{data};
  const Message graph = GraphEncoder(shared, model.network, {}, true)
                            .encode(entry_or("onnx.graph_name", "graph"), model.output_types);
  Message message;
  message.integer(InModel::IrVersion, ir_version(shared.opsets[""]))
      .text(InModel::Producer, "graft")
      .text(InModel::Domain, entry_or("onnx.domain", ""))
      .text(InModel::Doc, entry_or("onnx.doc_string", ""))
      .nested(InModel::Graph, graph);
  for (const auto& [domain, since] : shared.opsets) {
    // A custom operator has the meaning that it had in the file that it came from.
    const int64_t version =
        domain.empty() ? since
                       : std::strtoll(entry_or("onnx.opset." + domain, "1").c_str(), nullptr, 10);
    message.nested(InModel::Opset, Message().text(first, domain).integer(second, version));
  }
  for (const auto& [key, value] : metadata) {
    if (!key.starts_with("onnx.")) message.nested(InModel::Metadata, entry(key, value));
  }
  return message;
}

}  // namespace graft::serialization::exporting
