#include <tuple>
#include <unordered_map>

#include "graft/graph/entry_point.h"
#include "graft/graph/transient_operators.h"
#include "graft/serialization/graft_container.h"
#include "graft/serialization/graft_file.h"
#include "graft/serialization/graft_generated.h"
#include "graft/serialization/limits.h"

namespace graft::serialization {
namespace {

using container::Bytes;
using flatbuffers::Offset;

Bytes bytes_of(const HostTensorND& tensor) {
  return {static_cast<const std::byte*>(tensor.raw_ptr()), tensor.bytes()};
}

// Callers know an unnamed input or parameter by its node's number, which loading would change.
std::vector<std::string> lasting_names(SymbolVar var) {
  const Source* source = var.owner().op().source();
  const bool goes_by_number = source != nullptr && source->kind != Source::Kind::Constant &&
                              var.owner().name().empty() && var->names().empty();
  return goes_by_number ? std::vector{var.name()} : var->names();
}

// Gathers small pieces, since each write to a file is a system call.
class AlignedWriter {
 public:
  explicit AlignedWriter(OutputFile& file) : file_(file), start_(file.tell()) {}

  void write(Bytes bytes) {
    if (pending_.size() + bytes.size() > capacity) flush();
    if (bytes.size() > capacity) {
      file_.write(bytes.data(), bytes.size());
    } else {
      pending_.insert(pending_.end(), bytes.begin(), bytes.end());
    }
  }

  void align() {
    const uint64_t written = file_.tell() - start_;
    pending_.resize(container::aligned(written + pending_.size()) - written);
  }

  void flush() {
    file_.write(pending_.data(), pending_.size());
    pending_.clear();
  }

 private:
  static constexpr size_t capacity = size_t{1} << 18;

  OutputFile& file_;
  uint64_t start_;
  std::vector<std::byte> pending_;
};

class Writer {
 public:
  SaveSummary save(const Network& network, OutputFile& file) {
    add_graph(network, /*is_subgraph=*/false);
    std::vector<Bytes> weights;
    for (const HostTensorND& tensor : tensors_) weights.push_back(bytes_of(tensor));
    const uint64_t weight_bytes = finish_model(container::block_checksums(weights, 0));
    const Bytes graph = std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()));
    // What could not be loaded is not written.
    expect_room(0);
    container::check_limits(*stored::GetModel(graph.data()));
    const auto header = container::Header::of(graph, weight_bytes);

    AlignedWriter writer(file);
    writer.write(std::as_bytes(std::span(&header, 1)));
    writer.write(graph);
    writer.align();
    for (const Bytes weight : weights) {
      writer.align();
      writer.write(weight);
      summary_.tensor_value_bytes += weight.size();
    }
    writer.flush();
    file.commit();
    summary_.content_hash = header.checksum;
    summary_.tot_bytes = header.file_bytes;
    return summary_;
  }

 private:
  using StoredValue = std::pair<stored::Value, Offset<void>>;

  template <class Table>
  static StoredValue tagged(Offset<Table> table) {
    return {stored::Value{stored::ValueTraits<Table>::enum_value}, table.Union()};
  }

  // FlatBuffers aborts at 2 GB, so everything of a size that users choose is announced here.
  void expect_room(size_t bytes) const {
    GRAFT_CHECK(builder_.GetSize() + bytes <= max_graph_bytes, "expected a graph of at most ",
                max_graph_bytes, " bytes without its tensors, got more");
  }

  Offset<flatbuffers::String> text(std::string_view value) {
    expect_room(value.size());
    return builder_.CreateString(value);
  }

  template <class T>
  auto list(const std::vector<T>& values) {
    expect_room(values.size() * sizeof(T));
    return builder_.CreateVector(values);
  }

  auto texts(const std::vector<std::string>& values) {
    std::vector<Offset<flatbuffers::String>> offsets;
    for (const std::string& value : values) offsets.push_back(text(value));
    return list(offsets);
  }

  StoredValue add(bool value) { return tagged(stored::CreateFlag(builder_, value)); }
  StoredValue add(int64_t value) { return tagged(stored::CreateInteger(builder_, value)); }
  // As bits, or -0 would be left out as equal to the default.
  StoredValue add(double value) {
    return tagged(stored::CreateReal(builder_, std::bit_cast<uint64_t>(value)));
  }
  StoredValue add(const std::string& value) {
    return tagged(stored::CreateText(builder_, text(value)));
  }
  StoredValue add(const std::vector<int64_t>& values) {
    return tagged(stored::CreateIntegers(builder_, list(values)));
  }
  StoredValue add(const std::vector<double>& values) {
    return tagged(stored::CreateReals(builder_, list(values)));
  }
  StoredValue add(const std::vector<std::string>& values) {
    return tagged(stored::CreateTexts(builder_, texts(values)));
  }
  StoredValue add(const Subgraph& subgraph) {
    if (!subgraph) return tagged(stored::CreateGraphIndex(builder_));
    const Network& body = subgraph.network();
    if (!graph_indices_.contains(&body)) {
      const uint32_t index = add_graph(body, /*is_subgraph=*/true);
      graph_indices_[&body] = index;
      subgraphs_.push_back(subgraph);
    }
    return tagged(stored::CreateGraphIndex(builder_, graph_indices_[&body]));
  }

  // Tensors in the same memory are stored once. For parameters, that is what keeps them one.
  StoredValue add_tensor(const HostTensorND& tensor, bool is_parameter) {
    auto index = static_cast<uint32_t>(tensors_.size());
    if (!tensor.empty()) {
      const TensorKey key(tensor.raw_ptr(), tensor.layout().to_string(), is_parameter);
      index = tensor_indices_.try_emplace(key, index).first->second;
    }
    if (index == tensors_.size()) tensors_.push_back(tensor);
    return tagged(stored::CreateTensorIndex(builder_, index));
  }

  auto add_attributes(const Operator& op) {
    const bool is_parameter =
        op.source() != nullptr && op.source()->kind == Source::Kind::Parameter;
    const auto add_value = [&]<class T>(const T& value) {
      if constexpr (std::same_as<T, HostTensorND>) {
        return add_tensor(value, is_parameter);
      } else {
        return add(value);
      }
    };
    std::vector<Offset<stored::Attribute>> attributes;
    for (const Attribute& attribute : op.attributes()) {
      const auto [type, value] = std::visit(add_value, attribute.value);
      attributes.push_back(stored::CreateAttribute(builder_, text(attribute.name), type, value));
    }
    return list(attributes);
  }

  Offset<stored::Node> add_node(const OperatorNode& node, const std::vector<uint32_t>& inputs,
                                bool is_in_subgraph) {
    GRAFT_CHECK(find_operator(node.type_name()) != nullptr, "cannot save ", node, ": ",
                is_transient(node)
                    ? "only the optimizer makes it; save the graph as it was before the passes"
                    : "its operator is not registered; add GRAFT_REGISTER_OPERATOR to its source");
    std::vector<Offset<stored::Variable>> variables;
    for (const SymbolVar var : node.outputs()) {
      const std::vector<std::string> names = is_in_subgraph ? var->names() : lasting_names(var);
      variables.push_back(names.empty() ? stored::CreateVariable(builder_)
                                        : stored::CreateVariable(builder_, texts(names)));
    }
    // Named, since the order in which arguments are evaluated would change the file.
    const auto op = text(node.type_name());
    const auto attributes = add_attributes(node.op());
    const auto name = node.name().empty() ? 0 : text(node.name());
    const auto input_list = list(inputs);
    ++summary_.nr_opr;
    return stored::CreateNode(builder_, op, node.op().describe().version, attributes, name,
                              input_list, list(variables));
  }

  uint32_t add_graph(const Network& network, bool is_subgraph) {
    network.check_interface();
    std::unordered_map<const VarNode*, uint32_t> numbers;
    const auto numbers_of = [&](const SymbolVarArray& vars) {
      std::vector<uint32_t> result;
      for (const SymbolVar var : vars) result.push_back(numbers.at(var.node()));
      return result;
    };
    std::vector<Offset<stored::Node>> nodes;
    for (const OperatorNode* node : network.nodes()) {
      nodes.push_back(add_node(*node, numbers_of(node->inputs()), is_subgraph));
      for (const SymbolVar var : node->outputs()) numbers.emplace(var.node(), numbers.size());
    }
    std::vector<Offset<stored::Output>> outputs;
    for (const auto& [name, var, discarded] : network.outputs) {
      outputs.push_back(
          stored::CreateOutput(builder_, text(name), numbers.at(var.node()), discarded));
    }
    std::vector<Offset<stored::Entry>> metadata;
    for (const auto& [key, value] : network.metadata) {
      const auto stored_key = text(key);
      metadata.push_back(stored::CreateEntry(builder_, stored_key, text(value)));
    }
    const auto node_list = list(nodes);
    const auto input_list = list(numbers_of(network.inputs));
    const auto output_list = list(outputs);
    graphs_.push_back(
        stored::CreateGraph(builder_, node_list, input_list, output_list, list(metadata)));
    return graphs_.size() - 1;
  }

  // Returns where the weights end.
  uint64_t finish_model(std::span<const uint64_t> checksums) {
    std::vector<Offset<stored::Tensor>> tensors;
    uint64_t end = 0;
    for (const HostTensorND& tensor : tensors_) {
      const auto own = checksums.first(container::nr_blocks(tensor.bytes()));
      checksums = checksums.subspan(own.size());
      const auto dtype = text(cat(tensor.dtype()));
      const auto shape = list(std::vector(tensor.shape().begin(), tensor.shape().end()));
      const uint64_t offset = container::aligned(end);
      tensors.push_back(stored::CreateTensor(builder_, dtype, shape, offset,
                                             list(std::vector(own.begin(), own.end()))));
      end = offset + tensor.bytes();
    }
    const auto tensor_list = list(tensors);
    builder_.Finish(stored::CreateModel(builder_, tensor_list, list(graphs_)));
    return end;
  }

  using TensorKey = std::tuple<const void*, std::string, bool>;

  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Offset<stored::Graph>> graphs_;
  // These two keep alive what the maps know by address.
  std::vector<HostTensorND> tensors_;
  std::vector<Subgraph> subgraphs_;
  std::map<TensorKey, uint32_t> tensor_indices_;
  std::map<const Network*, uint32_t> graph_indices_;
  SaveSummary summary_;
};

}  // namespace

SaveSummary save_graft(const Network& network, OutputFile& file) {
  return entry_point([&] { return Writer().save(network, file); });
}

SaveSummary save_graft(const Network& network, const std::filesystem::path& path) {
  return save_graft(network, *OutputFile::make_fs(path));
}

}  // namespace graft::serialization
