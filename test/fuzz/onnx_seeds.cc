#include <fstream>
#include <sstream>

#include "graft/graph/tensor_generator.h"
#include "graft/test/fuzz/seeds.h"
#include "graft/test/serialization/onnx/model_builder.h"

namespace graft::fuzz {
namespace {

using namespace onnx_test;  // NOLINT(google-build-using-namespace)

Names pieces_of(std::string_view text, char separator) {
  Names pieces;
  std::istringstream stream{std::string(text)};
  for (std::string piece; std::getline(stream, piece, separator);) {
    if (!piece.empty()) pieces.push_back(piece);
  }
  return pieces;
}

Names list_between(const std::string& word, char open, char close) {
  const size_t start = word.find(open);
  if (start == std::string::npos) return {};
  return pieces_of(word.substr(start + 1, word.find(close) - start - 1), ',');
}

bool is_tensor(const std::string& word) { return word.find_first_of("[{") == 1; }

DType dtype_of_letter(char letter) {
  constexpr DType dtypes[] = {DType::Float32, DType::Float16, DType::Int64, DType::Int32,
                              DType::Bool,    DType::Uint8,   DType::Int8};
  return dtypes[std::string_view("fhijbuc").find(static_cast<char>(std::tolower(letter)))];
}

HostTensorND constant_of(const std::string& word) {
  const DType dtype = dtype_of_letter(word[0]);
  const Names values = list_between(word, '{', '}');
  TensorShape shape;
  for (const std::string& size : list_between(word, '[', ']')) shape.push_back(std::stoll(size));
  if (word[1] == '{') shape = {values.size()};
  HostTensorND tensor(shape, is_floating(dtype) ? DType::Float64 : DType::Int64);
  Random(shape.total_nr_elems()).fill_uniform(tensor, 0.1, 1.4);
  for (size_t i = 0; i < values.size(); ++i) {
    if (is_floating(dtype)) tensor.ptr<double>()[i] = std::stod(values[i]);
    if (!is_floating(dtype)) tensor.ptr<int64_t>()[i] = std::stoll(values[i]);
  }
  return tensor.astype(dtype);
}

Fields attribute_of(const std::string& name, const std::string& value) {
  if (is_tensor(value)) return tensor_attribute(name, constant_of(value));
  const bool is_text = value.find_first_not_of("[],.-0123456789") != std::string::npos;
  const bool is_real = value.find('.') != std::string::npos;
  if (!value.starts_with('[')) {
    if (is_text) return text_attribute(name, value);
    return is_real ? float_attribute(name, std::stof(value))
                   : int_attribute(name, std::stoll(value));
  }
  Fields fields = bytes_field(1, name) + number_field(20, is_text ? 8 : (is_real ? 6 : 7));
  for (const std::string& item : list_between(value, '[', ']')) {
    const float real = is_text ? 0 : std::stof(item);
    fields += is_text   ? bytes_field(9, item)
              : is_real ? '\x3d' + std::string(reinterpret_cast<const char*>(&real), sizeof real)
                        : number_field(8, std::stoll(item));
  }
  return bytes_field(5, fields);
}

class Notation {
 public:
  explicit Notation(std::string_view line) : words_(pieces_of(line, ' ')) {}

  Fields read_model() {
    const int64_t opset = peek().starts_with('@') ? std::stoll(next().substr(1)) : 24;
    return model(read_graph(), opset);
  }

 private:
  std::string peek() const { return position_ < words_.size() ? words_[position_] : ")"; }
  std::string next() { return words_.at(position_++); }
  bool goes_on() const { return peek() != ";" && peek() != ")"; }
  std::string fresh_name() { return cat('t', nr_names_++); }

  std::string read_operand(std::string word, Fields& graph) {
    if (word == "_") return "";
    if (word == "$") return latest_;
    const size_t colon = word.find(':');
    if (colon == std::string::npos && !is_tensor(word)) return word;
    const std::string name = colon == std::string::npos ? fresh_name() : word.substr(0, colon);
    word.erase(0, colon + 1);
    graph += std::isupper(word[0]) != 0 ? initializer(name, constant_of(word))
                                        : input(name, list_between(word, '[', ']'),
                                                element_type(dtype_of_letter(word[0])));
    return name;
  }

  // Gives the tensors that would be the graph's outputs if it ended here.
  Names read_statement(Fields& graph) {
    std::string type = next();
    Names inputs;
    Names outputs;
    Fields more = type.starts_with("ms.") ? in_domain("com.microsoft") : "";
    while (goes_on()) {
      const std::string word = next();
      const size_t equals = word.find('=');
      if (word == "->") {
        while (goes_on()) outputs.push_back(next());
      } else if (word.ends_with("=(")) {
        more += graph_attribute(word.substr(0, equals), read_graph());
        next();
      } else if (equals != std::string::npos) {
        more += attribute_of(word.substr(0, equals), word.substr(equals + 1));
      } else {
        inputs.push_back(read_operand(word, graph));
      }
    }
    if (type == "take" || type == "return") return inputs;
    if (outputs.empty()) outputs.push_back(fresh_name());
    latest_ = outputs[0];
    graph += node(type.erase(0, type.find('.') + 1), inputs, outputs, more);
    return outputs;
  }

  Fields read_graph() {
    Fields graph;
    Names outputs = read_statement(graph);
    while (peek() == ";") {
      next();
      outputs = read_statement(graph);
    }
    for (const std::string& name : outputs) graph += output(name);
    return graph;
  }

  Names words_;
  size_t position_ = 0;
  int nr_names_ = 0;
  std::string latest_;
};

Seeds rarer_seeds() {
  const Fields values = tensor_proto("w", floats({2}, {1, 2}));
  const Fields sparse = bytes_field(1, values) + bytes_field(2, tensor_proto("", list({1, 4}))) +
                        number_field(3, 2) + number_field(3, 3);
  const Fields x = input("x", {"2", "3"});
  const Fields call = node("Outer", {"x"}, {"y"}, in_domain("local") + float_attribute("k", 2));
  const Fields inner = node_proto("Elu", {"a"}, {"b"}, reference_attribute("alpha", "k"));
  const Fields outer =
      node_proto("Inner", {"a"}, {"b"}, in_domain("local") + reference_attribute("k", "k"));
  const Fields words = tensor_header("n", Int32, {2}) + number_field(5, 7) + number_field(5, -1);
  return {model(x + bytes_field(15, sparse) + node("Add", {"x", "w"}, {"y"}) + output("y")),
          model(x + call + output("y", {"2", "3"})) +
              function("Inner", {inner}, bytes_field(6, "k")) +
              function("Outer", {outer}, bytes_field(6, "k")),
          model(initializer(words) + node("Neg", {"n"}, {"y"}) + output("y")),
          words,
          tensor_proto("t", ramp({2, 3})),
          tensor_proto("t", ramp({4}).astype(DType::Bool))};
}

}  // namespace

std::string onnx_model(std::string_view line) { return Notation(line).read_model(); }

Seeds onnx_seeds() {
  std::ifstream file("test/fuzz/onnx_seeds.txt");
  GRAFT_CHECK(file.is_open(), "expected to run in the checkout");
  Seeds seeds = rarer_seeds();
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    const size_t bar = std::min(line.find('|'), line.size() - 1);
    const size_t start = line.rfind(' ', bar) + 1;
    const size_t end = std::min(line.find(' ', bar), line.size());
    for (const std::string& choice : pieces_of(line.substr(start, end - start), '|')) {
      seeds.push_back(onnx_model(std::string(line).replace(start, end - start, choice)));
    }
  }
  return seeds;
}

}  // namespace graft::fuzz
