#include <algorithm>
#include <cstring>

#include "graft/graph/entry_point.h"
#include "graft/graph/memory.h"
#include "graft/graph/registry.h"
#include "graft/serialization/graft_container.h"
#include "graft/serialization/graft_file.h"
#include "graft/serialization/graft_generated.h"
#include "graft/serialization/recognition.h"

namespace graft::serialization {
namespace {

using container::Bytes;

// The elements of a list that may be left out.
template <class T>
const flatbuffers::Vector<T>& all(const flatbuffers::Vector<T>* list) {
  alignas(8) static constexpr std::array<uint32_t, 4> none{};
  return list != nullptr ? *list : *reinterpret_cast<const flatbuffers::Vector<T>*>(none.data());
}

const stored::Model& verified_model(Bytes graph) {
  container::check_node_lists(graph);
  flatbuffers::Verifier::Options options;
  options.max_tables = graph.size() / 4;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(graph.data()), graph.size(),
                                 options);
  GRAFT_CHECK(stored::VerifyModelBuffer(verifier), "its graph is not a valid FlatBuffer");
  return *stored::GetModel(graph.data());
}

// Why this program cannot make nodes of that version, or nothing if it can.
std::optional<std::string> obstacle_to(std::string_view name, int version) {
  const RegisteredOperator* entry = find_operator(name);
  if (entry == nullptr) return "";
  const int present = entry->signature.version;
  if (version == present || (version >= 1 && version < present && entry->upgrade)) {
    return std::nullopt;
  }
  return cat(" in version ", version, " instead of ", present);
}

// One error for all the operators that this program cannot make.
void expect_operators(const stored::Model& model) {
  std::map<std::pair<std::string_view, int>, size_t> counts;
  for (const stored::Graph* graph : *model.graphs()) {
    for (const stored::Node* node : *graph->nodes()) {
      ++counts[{node->op()->string_view(), node->version()}];
    }
  }
  std::string missing;
  for (const auto& [op, count] : counts) {
    const std::optional<std::string> obstacle = obstacle_to(op.first, op.second);
    if (!obstacle) continue;
    missing += cat(missing.empty() ? "" : ", ", quote(op.first), *obstacle, " (", count,
                   count == 1 ? " node)" : " nodes)");
  }
  if (missing.empty()) return;
  fail<UnsupportedError>("it needs operators that are not registered: ", missing,
                         ". Link the code that registers them, load their library with --plugin, "
                         "or use the version of graft that wrote the file");
}

std::shared_ptr<const Operator> make_operator(const RegisteredOperator& entry, int version,
                                              Attributes attributes) {
  if (version < entry.signature.version) entry.upgrade(attributes, version);
  try {
    return entry.create(attributes);
  } catch (const UnsupportedError& error) {
    fail<UnsupportedError>(error.what(), "; the file may need a newer graft or plug-in");
  }
}

// Its errors do not name the file.
class Reader {
 public:
  Reader(const InputFile& file, const container::Header& header)
      : file_(file),
        weights_(file.bytes().subspan(header.weights_offset())),
        model_(verified_model(file.bytes().subspan(sizeof header, header.graph_bytes))),
        budget_(header.graph_bytes) {
    const size_t graph_end = sizeof header + header.graph_bytes;
    expect_zeros(file.bytes().subspan(graph_end, header.weights_offset() - graph_end));
  }

  Network load(const LoadOptions& options) {
    GRAFT_CHECK(!model_.graphs()->empty(), "it holds no graph");
    container::check_limits(model_);
    expect_operators(model_);
    read_tensors();
    if (options.verify_weights) verify_tensors(options.threads);
    for (size_t i = 0; i + 1 < model_.graphs()->size(); ++i) {
      subgraphs_.emplace_back(read_graph(*model_.graphs()->Get(i)));
    }
    return read_graph(*model_.graphs()->Get(subgraphs_.size()));
  }

 private:
  static void expect_zeros(Bytes padding) {
    GRAFT_CHECK(std::ranges::count(padding, std::byte{0}) == std::ssize(padding),
                "expected zeros between its parts, got other bytes");
  }

  // Tables may point to the same bytes any number of times, which the writer never does.
  void spend(size_t bytes) {
    GRAFT_CHECK(bytes <= budget_, "parts of its graph overlap");
    budget_ -= bytes;
  }

  std::string text(const flatbuffers::String* value) {
    if (value == nullptr) return {};
    spend(value->size() + sizeof(uint32_t));
    return value->str();
  }

  std::vector<std::string> texts(
      const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>* values) {
    std::vector<std::string> result;
    for (const flatbuffers::String* value : all(values)) result.push_back(text(value));
    return result;
  }

  // The verifier does not check that 8-byte elements are aligned.
  template <class T>
  std::vector<T> list(const flatbuffers::Vector<T>* values) {
    const size_t count = all(values).size();
    spend(count * sizeof(T));
    std::vector<T> result(count);
    if (count > 0) std::memcpy(result.data(), values->Data(), count * sizeof(T));
    return result;
  }

  void read_tensors() {
    uint64_t end = 0;
    for (const stored::Tensor* tensor : *model_.tensors()) {
      DType dtype{};
      detail::read_attribute({"dtype", text(tensor->dtype())}, dtype);
      const TensorLayout layout(TensorShape(list(tensor->shape())), dtype);
      const uint64_t offset = container::aligned(end);
      GRAFT_CHECK(tensor->offset() == offset, "expected tensor ", tensors_.size(), " at offset ",
                  offset, ", got ", tensor->offset());
      GRAFT_CHECK(offset <= weights_.size() && layout.bytes() <= weights_.size() - offset,
                  "tensor ", tensors_.size(), ", ", layout, ", reaches past the end");
      expect_zeros(weights_.subspan(end, offset - end));
      const Bytes bytes = weights_.subspan(offset, layout.bytes());
      GRAFT_CHECK(dtype != DType::Bool ||
                      std::ranges::all_of(bytes, [](std::byte b) { return b <= std::byte{1}; }),
                  "expected only 0 and 1 in tensor ", tensors_.size(), ", which is of type bool");
      tensors_.push_back(file_.tensor(bytes, layout));
      tensor_bytes_.push_back(bytes);
      end = offset + bytes.size();
    }
    GRAFT_CHECK(end == weights_.size(), "expected ", end, " bytes of weights, got ",
                weights_.size());
  }

  void verify_tensors(int threads) {
    const std::vector<uint64_t> actual = container::block_checksums(tensor_bytes_, threads);
    std::span<const uint64_t> rest = actual;
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const auto own = rest.first(container::nr_blocks(tensor_bytes_[i].size()));
      rest = rest.subspan(own.size());
      GRAFT_CHECK(std::ranges::equal(own, list(model_.tensors()->Get(i)->checksums())),
                  "the weight ", tensor_title(i), " does not match its checksum");
    }
  }

  std::string tensor_title(size_t index) const {
    for (const stored::Graph* graph : *model_.graphs()) {
      for (const stored::Node* node : *graph->nodes()) {
        if (node->name() != nullptr && first_tensor(*node) == index) {
          return quote(node->name()->string_view());
        }
      }
    }
    return cat(index, ", ", tensors_[index].layout(), ',');
  }

  static std::optional<uint32_t> first_tensor(const stored::Node& node) {
    for (const stored::Attribute* attribute : all(node.attributes())) {
      if (const auto* tensor = attribute->value_as_TensorIndex()) return tensor->index();
    }
    return std::nullopt;
  }

  template <class T>
  static const T& numbered(const std::vector<T>& items, uint32_t index, std::string_view what) {
    GRAFT_CHECK(index < items.size(), "expected one of the first ", items.size(), ' ', what,
                ", got number ", index);
    return items[index];
  }

  Subgraph read_subgraph(const stored::GraphIndex& reference) {
    if (!reference.index().has_value()) return {};
    return numbered(subgraphs_, *reference.index(), "graphs");
  }

  AttributeValue read_value(const stored::Attribute& attribute) {
    if (const auto* flag = attribute.value_as_Flag()) return flag->value();
    if (const auto* integer = attribute.value_as_Integer()) return integer->value();
    if (const auto* real = attribute.value_as_Real()) return std::bit_cast<double>(real->bits());
    if (const auto* one = attribute.value_as_Text()) return text(one->value());
    if (const auto* integers = attribute.value_as_Integers()) return list(integers->values());
    if (const auto* reals = attribute.value_as_Reals()) return list(reals->values());
    if (const auto* several = attribute.value_as_Texts()) return texts(several->values());
    if (const auto* graph = attribute.value_as_GraphIndex()) return read_subgraph(*graph);
    if (const auto* tensor = attribute.value_as_TensorIndex()) {
      return numbered(tensors_, tensor->index(), "tensors");
    }
    fail<UnsupportedError>("the attribute ", quote(attribute.name()->string_view()),
                           " is of a kind that needs a newer graft");
  }

  std::shared_ptr<const Operator> read_operator(const stored::Node& node) {
    const std::string name = text(node.op());
    // Nodes that store the same parameter, in several subgraphs perhaps, go on sharing it.
    const std::optional<uint32_t> tensor = first_tensor(node);
    if (const auto known = parameters_.find({name, tensor}); known != parameters_.end()) {
      return known->second;
    }
    Attributes attributes;
    for (const stored::Attribute* attribute : all(node.attributes())) {
      attributes.push_back({text(attribute->name()), read_value(*attribute)});
    }
    std::shared_ptr<const Operator> op =
        make_operator(*find_operator(name), node.version(), std::move(attributes));
    if (tensor && op->source() != nullptr && op->source()->kind == Source::Kind::Parameter) {
      parameters_[{name, tensor}] = op;
    }
    return op;
  }

  void read_node(const stored::Node& node, ComputingGraph& graph, SymbolVarArray& vars) {
    spend(node.outputs()->size() * sizeof(uint32_t));
    const std::string name = text(node.name());
    std::shared_ptr<const Operator> op;
    SymbolVarArray inputs;
    try {
      op = read_operator(node);
      for (const uint32_t input : list(node.inputs())) {
        inputs.push_back(numbered(vars, input, "variables"));
      }
    } catch (Error& error) {
      error.add_context(cat(printable(node.op()->string_view()), name.empty() ? "" : " ",
                            name.empty() ? "" : quote(name)));
      throw;
    }
    // This names the node without naming its variable.
    const ComputingGraph::Origin origin(graph, name);
    const OperatorNode& made = graph.insert(std::move(op), inputs);
    GRAFT_CHECK(made.outputs().size() == node.outputs()->size(), "expected ", made.outputs().size(),
                " outputs of ", made, ", got ", node.outputs()->size());
    for (const SymbolVar var : made.outputs()) {
      for (const std::string& alias : texts(node.outputs()->Get(var->index())->names())) {
        var->add_name(alias);
      }
      vars.push_back(var);
    }
  }

  Network read_graph(const stored::Graph& graph) {
    Network network{.graph = ComputingGraph::make()};
    SymbolVarArray vars;
    for (const stored::Node* node : *graph.nodes()) read_node(*node, *network.graph, vars);
    for (const uint32_t input : list(graph.inputs())) {
      network.inputs.push_back(numbered(vars, input, "variables"));
    }
    for (const stored::Output* output : *graph.outputs()) {
      network.outputs.push_back({text(output->name()),
                                 numbered(vars, output->variable(), "variables"),
                                 output->discarded()});
    }
    for (const stored::Entry* entry : *graph.metadata()) {
      network.metadata[text(entry->key())] = text(entry->value());
    }
    network.check_interface();
    return network;
  }

  const InputFile& file_;
  Bytes weights_;
  const stored::Model& model_;
  size_t budget_;

  std::vector<HostTensorND> tensors_;
  std::vector<Bytes> tensor_bytes_;
  std::vector<Subgraph> subgraphs_;
  std::map<std::pair<std::string, std::optional<uint32_t>>, std::shared_ptr<const Operator>>
      parameters_;
};

}  // namespace

Network load_graft(const InputFile& file, const LoadOptions& options) {
  return entry_point([&] {
    const container::Header header = container::read_header(file);
    const Bytes bytes = file.bytes();
    std::unique_ptr<InputFile> aligned;
    if (file.owner() == nullptr ||
        reinterpret_cast<uintptr_t>(bytes.data()) % container::alignment != 0) {
      const std::shared_ptr<std::byte> copy = allocate(bytes.size());
      std::ranges::copy(bytes, copy.get());
      aligned = InputFile::make_mem_proxy(std::shared_ptr<const void>(copy), bytes.size());
    }
    try {
      return Reader(aligned != nullptr ? *aligned : file, header).load(options);
    } catch (UnsupportedError& error) {
      error.add_context(cat("cannot load ", file.name()));
      throw;
    } catch (const AbortedError&) {
      throw;
    } catch (const Error& error) {
      file.reject("is damaged: ", error.what());
    }
  });
}

Network load_graft(const std::filesystem::path& path, const LoadOptions& options) {
  return load_graft(*InputFile::make_fs(path), options);
}

bool looks_like_graft(std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return text.starts_with(container::magic);
}

}  // namespace graft::serialization
