#include "graft/graph/text_form.h"

#include "graft/graph/notable_attributes.h"

namespace graft {
namespace {

constexpr size_t max_shown_elements = 8;

std::string joined(const std::vector<std::string>& pieces) {
  std::string text;
  for (const std::string& piece : pieces) text += (text.empty() ? "" : ", ") + piece;
  return text;
}

std::string source_text(const OperatorNode& node) {
  const Source::Kind kind = node.op().source()->kind;
  if (kind != Source::Kind::Constant) return kind == Source::Kind::Input ? "input" : "parameter";
  const HostTensorND& value = *node.output().constant();
  if (value.size() > max_shown_elements) return "constant";
  if (!is_floating(value.dtype())) return cat("constant ", value.to_vector<int64_t>());
  return value.dtype() == DType::Float64 ? cat("constant ", value.to_vector<double>())
                                         : cat("constant ", value.to_vector<float>());
}

std::string names_text(const OperatorNode& node) {
  std::vector<std::string> names;
  for (const SymbolVar var : node.outputs()) {
    if (!var->names().empty() && var.name() != node.name()) names.push_back(quote(var.name()));
  }
  return cat(node.name().empty() ? "" : " " + quote(node.name()), names.empty() ? "" : " as ",
             joined(names));
}

class Printer {
 public:
  explicit Printer(std::string& text, size_t depth = 0) : text_(text), depth_(depth) {}

  void print(const Network& network) {
    numbers_.assign(network.graph->nr_vars(), unnumbered);
    for (const SymbolVar input : network.inputs) print_once(input.owner());
    for (const OperatorNode* node : network.nodes()) {
      // A weight comes just before its first reader, wherever it was made.
      if (node->op().source() != nullptr) continue;
      for (const SymbolVar input : node->inputs()) print_once(input.owner());
      print_once(*node);
    }
    std::vector<std::string> outputs;
    for (const NamedVar& output : network.outputs) {
      print_once(output.var.owner());
      outputs.push_back(
          cat(output.name.empty() ? "" : quote(output.name) + " = ", reference(output.var)));
    }
    add_line("return " + joined(outputs));
  }

 private:
  static constexpr size_t unnumbered = SIZE_MAX;

  void add_line(const std::string& line) { text_ += cat(std::string(2 * depth_, ' '), line, '\n'); }
  std::string reference(SymbolVar var) const { return cat('%', numbers_[var->id()]); }

  void print_once(const OperatorNode& node) {
    if (numbers_[node.output()->id()] != unnumbered) return;
    std::vector<std::string> outputs;
    for (const SymbolVar var : node.outputs()) {
      numbers_[var->id()] = next_number_++;
      outputs.push_back(cat(reference(var), ": ", printable(var.type().to_string())));
    }
    const bool is_source = node.op().source() != nullptr;
    const Attributes attributes = is_source ? Attributes() : node.op().attributes();
    add_line(cat(joined(outputs), " = ", is_source ? source_text(node) : call_text(node),
                 names_text(node)));
    for (const Attribute& attribute : attributes) {
      const auto* subgraph = std::get_if<Subgraph>(&attribute.value);
      if (subgraph == nullptr || !*subgraph) continue;
      add_line(cat("  ", printable(attribute.name), ':'));
      Printer(text_, depth_ + 2).print(subgraph->network());
    }
  }

  std::string call_text(const OperatorNode& node) {
    std::vector<std::string> inputs;
    for (const SymbolVar input : node.inputs()) inputs.push_back(reference(input));
    std::vector<std::string> shown;
    for (const Attribute& attribute : notable_attributes(node.op())) {
      shown.push_back(attribute.to_string());
    }
    return cat(printable(node.op().title()), '(', joined(inputs), ')',
               shown.empty() ? "" : cat(" {", joined(shown), '}'));
  }

  std::string& text_;
  size_t depth_;
  std::vector<size_t> numbers_;
  size_t next_number_ = 0;
};

}  // namespace

std::string text_form(const Network& network) {
  std::string text;
  Printer(text).print(network);
  return text;
}

}  // namespace graft
