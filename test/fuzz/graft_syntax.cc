// A .graft file as a tree, in which tensors and subgraphs stand where they are used.

#include <algorithm>
#include <cstring>

#include "graft/graph/registry.h"
#include "graft/serialization/graft_container.h"
#include "graft/serialization/graft_generated.h"
#include "graft/test/fuzz/tree.h"

namespace graft::fuzz {
namespace {

namespace container = serialization::container;
namespace stored = serialization::stored;
using container::Header;
using flatbuffers::Offset;

DType dtype_named(std::string_view name) {
  const auto names = enum_names(DType{});
  return static_cast<DType>((std::ranges::find(names, name) - names.begin()) % std::ssize(names));
}

Header header_of(std::string_view bytes) {
  Header header{};
  GRAFT_CHECK(bytes.size() >= sizeof header, "no header");
  std::memcpy(&header, bytes.data(), sizeof header);
  GRAFT_CHECK(header.weights_offset() <= bytes.size(), "no graph");
  return header;
}

template <class T>
std::vector<T> copy_of(const flatbuffers::Vector<T>* list) {
  std::vector<T> values(list == nullptr ? 0 : list->size());
  if (!values.empty()) std::memcpy(values.data(), list->Data(), values.size() * sizeof(T));
  return values;
}

class GraftDecoder {
 public:
  explicit GraftDecoder(std::string_view bytes) {
    const Header header = header_of(bytes);
    const auto* graph = reinterpret_cast<const uint8_t*>(bytes.data()) + sizeof header;
    flatbuffers::Verifier verifier(graph, header.graph_bytes);
    GRAFT_CHECK(stored::VerifyModelBuffer(verifier), "no FlatBuffer");
    model_ = stored::GetModel(graph);
    weights_ = bytes.substr(header.weights_offset());
  }

  Tree decode() {
    Tree root;
    add_graph(root, model_->graphs()->size() - 1, model_->graphs()->size());
    return root;
  }

 private:
  void add_tensor(Tree& tree, uint32_t index) {
    GRAFT_CHECK(index < model_->tensors()->size(), "no such tensor");
    const stored::Tensor& tensor = *model_->tensors()->Get(index);
    const std::vector<int64_t> sizes = copy_of(tensor.shape());
    const TensorLayout layout(TensorShape(sizes), dtype_named(tensor.dtype()->string_view()));
    tree.add_text("dtype", tensor.dtype()->string_view());
    for (const int64_t size : sizes) tree.add_integer("size", size);
    const size_t offset = std::min<size_t>(tensor.offset(), weights_.size());
    add_elements(tree.add("elements"), weights_.substr(offset, layout.bytes()), layout.dtype);
  }

  void add_value(Tree& tree, const stored::Attribute& attribute, uint32_t graph) {
    if (const auto* flag = attribute.value_as_Flag()) {
      tree.add_integer("flag", flag->value() ? 1 : 0, Tree::Kind::Code);
    } else if (const auto* integer = attribute.value_as_Integer()) {
      tree.add_integer("integer", integer->value());
    } else if (const auto* real = attribute.value_as_Real()) {
      tree.add_real("real", std::bit_cast<double>(real->bits()));
    } else if (const auto* text = attribute.value_as_Text()) {
      tree.add_text("text", text->value()->string_view());
    } else if (const auto* integers = attribute.value_as_Integers()) {
      Tree& list = tree.add("integers");
      for (const int64_t value : copy_of(integers->values())) list.add_integer("integer", value);
    } else if (const auto* reals = attribute.value_as_Reals()) {
      Tree& list = tree.add("reals");
      for (const double value : copy_of(reals->values())) list.add_real("real", value);
    } else if (const auto* texts = attribute.value_as_Texts()) {
      Tree& list = tree.add("texts");
      for (const auto* value : *texts->values()) list.add_text("text", value->string_view());
    } else if (const auto* tensor = attribute.value_as_TensorIndex()) {
      add_tensor(tree.add("tensor"), tensor->index());
    } else if (const auto* body = attribute.value_as_GraphIndex(); body && body->index()) {
      add_graph(tree.add("graph"), *body->index(), graph);
    }
  }

  void add_node(Tree& tree, const stored::Node& node, uint32_t graph) {
    GRAFT_CHECK(++nr_nodes_ < 2000, "too many nodes");
    tree.add_text("op", node.op()->string_view()).is_label = true;
    for (const uint32_t input : copy_of(node.inputs())) {
      tree.add_integer("operand", input, Tree::Kind::Code);
    }
    tree.add_integer("results", node.outputs()->size(), Tree::Kind::Code);
    for (size_t i = 0; node.attributes() != nullptr && i < node.attributes()->size(); ++i) {
      const stored::Attribute& attribute = *node.attributes()->Get(i);
      Tree& entry = tree.add("attribute");
      entry.add_text("key", attribute.name()->string_view()).is_label = true;
      add_value(entry, attribute, graph);
    }
  }

  void add_graph(Tree& tree, uint32_t index, uint32_t holder) {
    GRAFT_CHECK(index < holder, "no such graph");
    const stored::Graph& graph = *model_->graphs()->Get(index);
    for (const stored::Node* node : *graph.nodes()) add_node(tree.add("node"), *node, index);
    for (const uint32_t input : *graph.inputs()) tree.add_integer("input", input, Tree::Kind::Code);
    for (const stored::Output* output : *graph.outputs()) {
      Tree& entry = tree.add("output");
      entry.add_text("name", output->name()->string_view());
      entry.add_integer("variable", output->variable(), Tree::Kind::Code);
      entry.add_integer("discarded", output->discarded() ? 1 : 0, Tree::Kind::Code);
    }
    for (const stored::Entry* item : *graph.metadata()) {
      Tree& entry = tree.add("entry");
      entry.add_text("name", item->key()->string_view()).is_label = true;
      entry.add_text("value", item->value()->string_view());
    }
  }

  const stored::Model* model_;
  std::string_view weights_;
  int nr_nodes_ = 0;
};

std::string sealed_file(std::string_view graph, std::string_view weights) {
  const Header header = Header::of(std::as_bytes(std::span(graph)), weights.size());
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  bytes += graph;
  bytes.resize(header.weights_offset());
  return bytes += weights;
}

class GraftEncoder {
 public:
  std::string encode(const Tree& root) {
    add_graph(root);
    builder_.Finish(stored::CreateModelDirect(builder_, &tensors_, &graphs_));
    return sealed_file(
        {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()}, weights_);
  }

 private:
  using Value = std::pair<stored::Value, Offset<void>>;

  template <class Table>
  static Value tagged(Offset<Table> table) {
    constexpr stored::Value kind = stored::ValueTraits<Table>::enum_value;
    return {kind, table.Union()};
  }

  static std::vector<uint32_t> numbers(const Tree& tree, std::string_view role) {
    const std::vector<int64_t> values = tree.integers(role);
    return {values.begin(), values.end()};
  }

  uint32_t add_tensor(const Tree& tree) {
    const std::vector<int64_t> sizes = tree.integers("size");
    const std::string& dtype = tree["dtype"].text;
    const std::string bytes = repeated_elements(tree["elements"], sizes, dtype_named(dtype));
    const container::Bytes block = std::as_bytes(std::span(bytes));
    const std::vector<uint64_t> checksums = container::block_checksums({&block, 1}, 1);
    weights_.resize(container::aligned(weights_.size()));
    tensors_.push_back(
        stored::CreateTensorDirect(builder_, dtype.c_str(), &sizes, weights_.size(), &checksums));
    weights_ += bytes;
    return tensors_.size() - 1;
  }

  Value add_value(const Tree& tree) {
    if (tree.role == "flag") return tagged(stored::CreateFlag(builder_, tree.integer % 2 != 0));
    if (tree.role == "integer") return tagged(stored::CreateInteger(builder_, tree.integer));
    if (tree.role == "real") {
      return tagged(stored::CreateReal(builder_, std::bit_cast<uint64_t>(tree.real)));
    }
    if (tree.role == "text") return tagged(stored::CreateTextDirect(builder_, tree.text.c_str()));
    if (tree.role == "tensor") return tagged(stored::CreateTensorIndex(builder_, add_tensor(tree)));
    if (tree.role == "graph") return tagged(stored::CreateGraphIndex(builder_, add_graph(tree)));
    if (tree.role == "integers") {
      const std::vector<int64_t> values = tree.integers("integer");
      return tagged(stored::CreateIntegersDirect(builder_, &values));
    }
    std::vector<double> reals;
    std::vector<std::string> texts;
    for (const Tree& child : tree.children) {
      reals.push_back(child.real);
      texts.push_back(child.text);
    }
    if (tree.role == "reals") return tagged(stored::CreateRealsDirect(builder_, &reals));
    if (tree.role != "texts") return tagged(stored::CreateGraphIndex(builder_));
    return tagged(stored::CreateTexts(builder_, builder_.CreateVectorOfStrings(texts)));
  }

  Offset<stored::Node> add_node(const Tree& tree) {
    std::vector<Offset<stored::Attribute>> attributes;
    for (const Tree& child : tree.children) {
      if (child.role != "attribute" || child.children.empty()) continue;
      const auto [kind, value] = add_value(child.children.back());
      attributes.push_back(
          stored::CreateAttributeDirect(builder_, child["key"].text.c_str(), kind, value));
    }
    const std::vector<uint32_t> inputs = numbers(tree, "operand");
    const std::vector outputs(tree["results"].integer & 63, stored::CreateVariable(builder_));
    const std::string& op = tree["op"].text;
    const RegisteredOperator* entry = find_operator(op);
    return stored::CreateNodeDirect(builder_, op.c_str(), entry ? entry->signature.version : 1,
                                    &attributes, nullptr, &inputs, &outputs);
  }

  uint32_t add_graph(const Tree& tree) {
    std::vector<Offset<stored::Node>> nodes;
    std::vector<Offset<stored::Output>> outputs;
    std::vector<Offset<stored::Entry>> metadata;
    for (const Tree& child : tree.children) {
      const char* name = child["name"].text.c_str();
      if (child.role == "node") {
        nodes.push_back(add_node(child));
      } else if (child.role == "output") {
        outputs.push_back(stored::CreateOutputDirect(builder_, name, child["variable"].integer,
                                                     child["discarded"].integer == 1));
      } else if (child.role == "entry") {
        metadata.push_back(stored::CreateEntryDirect(builder_, name, child["value"].text.c_str()));
      }
    }
    const std::vector<uint32_t> inputs = numbers(tree, "input");
    graphs_.push_back(stored::CreateGraphDirect(builder_, &nodes, &inputs, &outputs, &metadata));
    return graphs_.size() - 1;
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Offset<stored::Tensor>> tensors_;
  std::vector<Offset<stored::Graph>> graphs_;
  std::string weights_;
};

void reseal_graft(std::string& bytes) {
  try {
    const Header header = header_of(bytes);
    const std::string_view whole = bytes;
    bytes = sealed_file(whole.substr(sizeof header, header.graph_bytes),
                        whole.substr(header.weights_offset()));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a file that is cut short stays so.
  }
}

}  // namespace

const Syntax graft_syntax = {[](std::string_view bytes) { return GraftDecoder(bytes).decode(); },
                             [](const Tree& tree) { return GraftEncoder().encode(tree); },
                             reseal_graft};

}  // namespace graft::fuzz
